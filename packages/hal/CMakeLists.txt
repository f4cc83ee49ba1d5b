cmake_minimum_required(VERSION 3.18)
project(rt_hal CXX)
include("${RT_PACKAGES}/base/cmake/rt-addon.cmake")

file(GLOB HAL_SOURCES CONFIGURE_DEPENDS native/*.cc)
rt_add_addon(rt_hal ${HAL_SOURCES})
target_include_directories(rt_hal PRIVATE include)
include(native/mpi/addon.cmake)
