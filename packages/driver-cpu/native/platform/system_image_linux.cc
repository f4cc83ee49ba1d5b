#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "loader/image.h"

namespace rt::cpu {
namespace {

class SystemImage : public Image {
 public:
  SystemImage(void* handle, const ElfFile& file) : handle_(handle) {
    link_map* map = nullptr;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0) return;
    base_ = map->l_addr;
    segments_ = file.segments();
  }
  ~SystemImage() override { dlclose(handle_); }

  // Not a function of the same name in a library that this one needs.
  void* FindFunction(const char* name) const override {
    void* function = dlsym(handle_, name);
    return HasCode(function) ? function : nullptr;
  }

 private:
  void* const handle_;
};

Status Open(const ElfFile& file, const std::string& path, std::unique_ptr<Image>* image) {
  RT_TRY(Process().admit_allocation(file.bytes().size()));
  void* handle = KeepingFaultHandlers([&] { return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); });
  if (!handle) {
    std::string_view reason = dlerror();
    if (reason.starts_with(path + ": ")) reason.remove_prefix(path.size() + 2);
    return Fail(RT_FAILED_PRECONDITION, "the system cannot load the library: %s", reason.data());
  }
  *image = std::make_unique<SystemImage>(handle, file);
  return (*image)->AdmitMappings();
}

// The loader knows a library by its path, and descriptors' numbers come round again. So each path is spelled anew.
std::string UniquePathOf(int descriptor) {
  static constinit std::atomic<uint64_t> paths_made = 0;
  std::string path = "/proc/self/fd/";
  for (uint64_t bits = ++paths_made; bits > 0; bits /= 2) path += bits % 2 ? "./" : "/";
  return path + std::to_string(descriptor);
}

Status WriteAll(int descriptor, ByteSpan bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return Fail(RT_RESOURCE_EXHAUSTED, "cannot copy a library: %s", strerror(errno));
    if (count > 0) bytes = bytes.subspan(count);
  }
  return nullptr;
}

}  // namespace

// The system's loader trusts its files, and a fault in it cannot be recovered from. So the file is parsed first.
Status LoadSystemImage(ByteSpan bytes, std::unique_ptr<Image>* image) {
  ElfFile file;
  RT_TRY(file.Parse(bytes));
  const int descriptor = memfd_create("rt-executable", MFD_CLOEXEC);
  if (descriptor < 0) return Fail(RT_RESOURCE_EXHAUSTED, "cannot make a file in memory: %s", strerror(errno));
  Status failure = WriteAll(descriptor, file.bytes());
  if (!failure) failure = Open(file, UniquePathOf(descriptor), image);
  close(descriptor);
  return failure;
}

Status LoadSystemImage(ByteSpan bytes, const std::string& path, std::unique_ptr<Image>* image) {
  ElfFile file;
  RT_TRY(file.Parse(bytes));
  return Open(file, path, image);
}

}  // namespace rt::cpu
