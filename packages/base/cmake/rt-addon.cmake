# Settings that every addon shares. tools/build-addon.mjs defines the RT_* variables.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1")
add_compile_options(-Wall -Wextra -Werror -fno-omit-frame-pointer)
if(RT_SANITIZE)
  add_compile_options(-O1 -fsanitize=${RT_SANITIZE} -fno-sanitize-recover=all)
  # Node exports its own copies of standard templates. Bound to those, an addon would run code that no sanitizer sees.
  add_link_options(-fsanitize=${RT_SANITIZE} "LINKER:-Bsymbolic-functions")
endif()

function(rt_add_addon name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX ".node")
  target_include_directories(${name} PRIVATE "${RT_PACKAGES}/base/include")
  target_include_directories(${name} SYSTEM PRIVATE "${RT_NODE_ADDON_API}" "${RT_NODE_API_HEADERS}")
  target_compile_definitions(${name} PRIVATE NODE_ADDON_API_DISABLE_CPP_EXCEPTIONS NODE_ADDON_API_DISABLE_DEPRECATED)
  # Threads, signal handlers and objects outlive the worker that loaded an addon, so it is never unloaded.
  target_link_options(${name} PRIVATE "LINKER:-z,nodelete")
  target_link_libraries(${name} PRIVATE pthread dl)
endfunction()
