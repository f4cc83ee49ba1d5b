cmake_minimum_required(VERSION 3.18)
project(rt_kernels CXX)
include(${RT_PACKAGES}/base/cmake/rt-addon.cmake)

include_directories(include native)
# Frames of megabytes are mostly unused. Probing them would cost each workgroup microseconds, and commit their pages.
add_compile_options(-ffp-contract=fast -fno-math-errno -fno-exceptions -fno-rtti -fno-stack-clash-protection)

# This keeps the steps of several vectors interleaved, as the source has them.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)

if(RT_SANITIZE)
  # With these checks in line, the unrolled loops take minutes to compile.
  add_compile_options(-fno-sanitize=alignment,null,object-size,pointer-overflow,signed-integer-overflow
    $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
endif()

add_library(kernels STATIC native/instruction_sets.cc)

# Compiles SOURCES with FLAGS, in the namespace rt::kernels::NAMESPACE.
function(add_instruction_set name)
  cmake_parse_arguments(SET "" NAMESPACE "FLAGS;SOURCES" ${ARGN})
  list(TRANSFORM SET_SOURCES REPLACE "(.+)" "native/cpu/\\1.cc")
  add_library(${name} OBJECT ${SET_SOURCES})
  target_compile_options(${name} PRIVATE -DRT_SET=${SET_NAMESPACE} ${SET_FLAGS})
  target_link_libraries(kernels PRIVATE ${name})
endfunction()

set(ALL attention attention_few attention_many cache_write conv conv_transpose depthwise dots ending integer_product linear
  linear_blocks matmul paged_attention pool product quantize recurrent rows symbols tile winograd)
add_instruction_set(portable NAMESPACE portable FLAGS -DRT_PORTABLE SOURCES ${ALL})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(AVX2 -mavx2 -mfma -mf16c)
  set(AVX512 ${AVX2} -mavx512f -mavx512vl -mavx512bw -mavx512dq)
  add_instruction_set(avx2 NAMESPACE avx2 FLAGS ${AVX2} SOURCES ${ALL})
  add_instruction_set(avx512 NAMESPACE avx512 FLAGS ${AVX512} SOURCES ${ALL})
  add_instruction_set(avxvnni NAMESPACE avx2 FLAGS ${AVX2} -mavxvnni -DRT_EXTENSION=avxvnni SOURCES dots)
  add_instruction_set(avx512vnni NAMESPACE avx512 FLAGS ${AVX512} -mavx512vnni -DRT_EXTENSION=avx512vnni SOURCES dots)
  add_instruction_set(avx512bf16 NAMESPACE avx512 FLAGS ${AVX512} -mavx512bf16 SOURCES linear_avx512bf16)
  add_instruction_set(amx NAMESPACE avx512 FLAGS ${AVX512} -mavx512bf16 -mamx-tile -mamx-bf16 -mamx-int8
    SOURCES dots_amx linear_amx)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Scheduling before registers are allocated makes the tiles spill.
  add_instruction_set(neon NAMESPACE neon FLAGS -fno-schedule-insns SOURCES ${ALL})
  add_instruction_set(neondot NAMESPACE neon FLAGS -fno-schedule-insns -march=armv8.2-a+dotprod -DRT_EXTENSION=neondot
    SOURCES dots)
endif()

rt_add_addon(rt_kernels native/addon.cc)
target_link_libraries(rt_kernels PRIVATE kernels)

# For the tests and the benchmark. It needs no Node, so it runs under qemu too.
add_executable(rt_kernel_runner runner/check.cc runner/main.cc runner/time.cc)
target_link_libraries(rt_kernel_runner PRIVATE kernels pthread)
