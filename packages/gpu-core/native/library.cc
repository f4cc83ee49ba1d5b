#include "library.h"

#include <dlfcn.h>

namespace rt::gpu {

void* Symbols::Address(const char* name) const { return dlsym(library_, name); }

void Symbols::Lack(const char* name) {
  constexpr size_t kEnoughText = 100;
  if (missing_.size() > kEnoughText) return;
  if (!missing_.empty()) missing_ += ", ";
  missing_ += name;
  if (missing_.size() > kEnoughText) missing_ += " and perhaps more";
}

namespace {

// The loader's complaint, without the name that it starts with.
std::string WhyNotLoaded(const std::string& candidate) {
  const char* error = dlerror();
  std::string reason = error ? error : "unknown error";
  if (!reason.starts_with(candidate + ": ")) return reason;
  return reason.ends_with("No such file or directory") ? "not found" : reason.substr(candidate.size() + 2);
}

}  // namespace

Status OpenLibrary(const LibraryRequest& request, const std::function<void(Symbols&)>& bind, std::string* opened) {
  std::string tried;
  for (const std::string& candidate : request.candidates) {
    std::string reason;
    const auto open = [&] { return dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE); };
    if (void* library = KeepingFaultHandlers(open)) {
      Symbols symbols(library);
      bind(symbols);
      if (symbols.missing().empty()) {
        *opened = candidate;
        return nullptr;
      }
      reason = "it lacks " + symbols.missing();
    } else {
      reason = WhyNotLoaded(candidate);
    }
    tried += (tried.empty() ? "" : ", ") + candidate + " (" + reason + ")";
  }
  std::string message = "cannot load " + request.title + ": tried " + tried + "; " + request.advice;
  return Status::Adopt(Process().make_status(RT_UNAVAILABLE, message.c_str()));
}

}  // namespace rt::gpu
