include("${RT_PACKAGES}/base/cmake/rt-addon.cmake")

# Builds a driver's addon from the shared core and the sources of one vendor.
function(rt_add_gpu_addon name)
  set(core "${RT_PACKAGES}/gpu-core/native")
  file(GLOB sources CONFIGURE_DEPENDS "${core}/*.cc")
  rt_add_addon(${name} ${sources} ${ARGN})
  target_include_directories(${name} PRIVATE "${core}" "${RT_PACKAGES}/hal/include")
  # As one unit it compiles in a third of the time.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()
