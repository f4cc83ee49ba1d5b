// A shared object in memory, ready to run.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "loader/elf_file.h"

namespace rt::cpu {

class Image {
 public:
  virtual ~Image() { Process().admit_mappings(-mappings_); }

  // Counts the mappings that the image takes: one for each segment, and two where their protections change.
  Status AdmitMappings() {
    RT_TRY(Process().admit_mappings(segments_.size() + 2));
    mappings_ = segments_.size() + 2;
    return nullptr;
  }

  // Null where the image defines no such function.
  virtual void* FindFunction(const char* name) const = 0;

  // These check the pointers that the image's own tables hold.
  template <typename T>
  bool HasArray(const T* start, uint64_t count) const {
    const bool is_aligned = reinterpret_cast<uintptr_t>(start) % alignof(T) == 0;
    return count == 0 || (is_aligned && BytesFrom(start, PF_R) / sizeof(T) >= count);
  }
  bool HasString(const char* start) const {
    const uint64_t most = BytesFrom(start, PF_R);
    return most > 0 && strnlen(start, most) < most;
  }
  bool HasCode(const void* start) const { return BytesFrom(start, PF_X) > 0; }

 protected:
  // How far the segment at `address` goes on from there, where it has the permission.
  uint64_t BytesFrom(const void* address, uint32_t permission) const {
    for (const Elf64_Phdr& segment : segments_) {
      const uint64_t offset = reinterpret_cast<uintptr_t>(address) - (base_ + segment.p_vaddr);
      if (offset < segment.p_memsz) return segment.p_flags & permission ? segment.p_memsz - offset : 0;
    }
    return 0;
  }

  uintptr_t base_ = 0;
  std::vector<Elf64_Phdr> segments_;

 private:
  int mappings_ = 0;
};

// With rt's own loader, for a file that needs no other library.
Status LoadEmbeddedImage(ByteSpan bytes, std::unique_ptr<Image>* image);
// With the system's loader, which also brings in the libraries that the file needs.
Status LoadSystemImage(ByteSpan bytes, std::unique_ptr<Image>* image);
// The same for a file on disk, which may find its libraries beside itself. `bytes` are its contents.
Status LoadSystemImage(ByteSpan bytes, const std::string& path, std::unique_ptr<Image>* image);

}  // namespace rt::cpu
