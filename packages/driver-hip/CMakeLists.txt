cmake_minimum_required(VERSION 3.16)
project(rt_hip CXX)
include("${RT_PACKAGES}/gpu-core/gpu-core.cmake")
rt_add_gpu_addon(rt_hip native/hip_vendor.cc)
