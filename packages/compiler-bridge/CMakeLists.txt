cmake_minimum_required(VERSION 3.18)
project(rt_compiler_bridge CXX)
include(${RT_PACKAGES}/base/cmake/rt-addon.cmake)

rt_add_addon(rt_compiler_bridge native/addon.cc native/compiler.cc native/file_lock_linux.cc native/library_linux.cc
             native/memory_file_linux.cc native/nvrtc_linux.cc)
