cmake_minimum_required(VERSION 3.18)
project(rt_mpi CXX)
include("${RT_PACKAGES}/base/cmake/rt-addon.cmake")

file(GLOB MPI_SOURCES CONFIGURE_DEPENDS native/*.cc)
rt_add_addon(rt_mpi ${MPI_SOURCES})
target_include_directories(rt_mpi PRIVATE "${RT_PACKAGES}/hal/include")
set_target_properties(rt_mpi PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
