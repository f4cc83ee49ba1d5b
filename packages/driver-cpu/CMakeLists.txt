cmake_minimum_required(VERSION 3.18)
project(rt_cpu CXX)
include(${RT_PACKAGES}/base/cmake/rt-addon.cmake)

rt_add_addon(rt_cpu
  native/addon.cc
  native/device.cc
  native/imports/script_plugin.cc
  native/loader/elf_file.cc
  native/loader/kernel_executable.cc
  native/loader/plugin.cc
  native/platform/embedded_image_linux.cc
  native/platform/processor_arm64.cc
  native/platform/processor_x86_64.cc
  native/platform/system_image_linux.cc
  native/platform/threads_linux.cc
  native/run/costs.cc
  native/run/faults.cc
  native/run/placement.cc
  native/run/plan_runner.cc
  native/run/pool.cc
  native/run/short_plan.cc
  native/run/stage.cc
  native/run/tiles.cc
  native/vmvx/binding.cc
  native/vmvx/pool.cc
  native/vmvx/views.cc
  native/vmvx/worker.cc
)
target_include_directories(rt_cpu PRIVATE native "${RT_PACKAGES}/hal/include" "${RT_PACKAGES}/kernels/include")
