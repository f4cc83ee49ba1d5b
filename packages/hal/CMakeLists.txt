cmake_minimum_required(VERSION 3.18)
project(rt_hal CXX)
include("${RT_PACKAGES}/base/cmake/rt-addon.cmake")

file(GLOB HAL_SOURCES CONFIGURE_DEPENDS native/*.cc)
rt_add_addon(rt_hal ${HAL_SOURCES})
target_include_directories(rt_hal PRIVATE include)
# Most of the time goes into the standard headers, so one unit builds in a third of it.
set_target_properties(rt_hal PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
