cmake_minimum_required(VERSION 3.18)
project(rt_base CXX)
include(${RT_PACKAGES}/base/cmake/rt-addon.cmake)

rt_add_addon(rt_base
  native/addon.cc
  native/allocator.cc
  native/environment.cc
  native/kernel_names.cc
  native/process.cc
  native/statistics.cc
  native/platform/address_space_linux.cc
  native/platform/guard_linux.cc
  native/platform/mapped_file_linux.cc
  native/platform/sealed_pages_linux.cc
  native/platform/signals_linux.cc
  native/platform/stack_switch_arm64.cc
  native/platform/stack_switch_x86_64.cc
  native/platform/watched_range_linux.cc
)
target_include_directories(rt_base PRIVATE native)
# Only this version of Node-API runs finalizers inside the collection.
target_compile_definitions(rt_base PRIVATE NAPI_VERSION=2147483647 NAPI_EXPERIMENTAL NODE_API_EXPERIMENTAL_NO_WARNING)
