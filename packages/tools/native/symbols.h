// Names for code addresses. A signal handler may call all of it.
#pragma once

#include "line.h"

namespace rt::tools {

// Adds "function+offset (file+offset)". Functions that a library does not export have names too.
void AddCodeLocation(Line& line, const void* address);

// Adds a C++ function's qualified name, without its arguments. The C++ library's own demangler calls malloc, whose
// lock the crashed thread may hold.
void AddDemangled(Line& line, std::string_view symbol);

}  // namespace rt::tools
