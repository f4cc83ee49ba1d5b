// Finds a vendor's shared library at run time.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rt/object.h"

namespace rt::gpu {

// Looks up the functions of one library, and remembers which were missing.
class Symbols {
 public:
  explicit Symbols(void* library) : library_(library) {}

  template <typename Pointer>
  void Find(const char* name, Pointer* function) {
    *function = reinterpret_cast<Pointer>(Address(name));
  }

  template <typename Pointer>
  void Require(const char* name, Pointer* function) {
    Find(name, function);
    if (!*function) Lack(name);
  }

  void Lack(const char* name);
  void* library() const { return library_; }
  const std::string& missing() const { return missing_; }

 private:
  void* Address(const char* name) const;

  void* library_;
  std::string missing_;
};

// For lists of the form X(result, name, parameters).
#define RT_DECLARE_FUNCTION(result, name, parameters) result(*name) parameters = nullptr;
#define RT_REQUIRE_FUNCTION(result, name, parameters) symbols.Require(#name, &name);
#define RT_FIND_FUNCTION(result, name, parameters) symbols.Find(#name, &name);

struct LibraryRequest {
  // As in "AMD's HIP library".
  std::string title;
  // Names and paths for dlopen, best first.
  std::vector<std::string> candidates;
  // What to do where none serves.
  std::string advice;
};

// Calls `bind` on each candidate that loads, until one lacks no symbol. Libraries stay loaded for good.
Status OpenLibrary(const LibraryRequest& request, const std::function<void(Symbols&)>& bind, std::string* opened);

}  // namespace rt::gpu
