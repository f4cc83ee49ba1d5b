cmake_minimum_required(VERSION 3.18)
project(rt_tools CXX)
include(${RT_PACKAGES}/base/cmake/rt-addon.cmake)

rt_add_addon(rt_tools
  native/addon.cc
  native/demangle.cc
  native/platform/backtrace_linux.cc
  native/platform/crash_reporter_linux.cc
  native/platform/symbols_linux.cc
)
target_include_directories(rt_tools PRIVATE native)
