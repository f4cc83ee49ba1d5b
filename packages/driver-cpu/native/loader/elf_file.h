// Reads a shared object for this processor. Every offset, size and count is checked before it is used.
#pragma once

#include <elf.h>

#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "rt/object.h"

namespace rt::cpu {

using ByteSpan = std::span<const uint8_t>;

Status Damaged(const char* what);

class ElfFile {
 public:
  // From a fat ELF file, takes the part for this processor. The bytes must outlive this object.
  Status Parse(ByteSpan bytes);

  ByteSpan bytes() const { return bytes_; }
  // In order of address, and without overlap.
  const std::vector<Elf64_Phdr>& segments() const { return segments_; }
  const std::vector<Elf64_Rela>& relocations() const { return relocations_; }
  // Null where the file has none of that type.
  const Elf64_Phdr* ProgramHeader(uint32_t type) const;
  // 0 where the file has no such entry.
  uint64_t Dynamic(int64_t tag) const;

  Status Symbol(uint64_t index, Elf64_Sym* symbol, std::string_view* name) const;
  // The number of dynamic symbols that a lookup can find.
  Status CountSymbols(uint64_t* count) const;

 private:
  Status SelectFromFat();
  Status ParseHeaders();
  Status ParseDynamic();
  Status ParseRelocations(uint64_t address, uint64_t size);
  // The file's bytes from a virtual address to the end of its segment.
  ByteSpan From(uint64_t address) const;

  ByteSpan bytes_;
  std::vector<Elf64_Phdr> headers_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Dyn> dynamic_;
  std::vector<Elf64_Rela> relocations_;
};

}  // namespace rt::cpu
