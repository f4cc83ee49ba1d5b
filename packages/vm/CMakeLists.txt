cmake_minimum_required(VERSION 3.18)
project(rt_vm CXX)
include("${RT_PACKAGES}/base/cmake/rt-addon.cmake")

rt_add_addon(rt_vm native/addon.cc)
