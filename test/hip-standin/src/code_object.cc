#include "code_object.h"

#include <elf.h>

#include <cstring>

#include "message_pack.h"

namespace standin {
namespace {

constexpr uint32_t kMetadataNote = 32;

template <typename T>
T ReadAt(const uint8_t* bytes) {
  T value;
  memcpy(&value, bytes, sizeof value);
  return value;
}

size_t PaddedToWords(size_t size) { return (size + 3) & ~size_t{3}; }

Packed ReadMetadata(const uint8_t* image) {
  if (memcmp(image, ELFMAG, SELFMAG) != 0) Refuse(hipErrorInvalidImage);
  const auto header = ReadAt<Elf64_Ehdr>(image);
  if (header.e_machine != EM_AMDGPU) Refuse(hipErrorInvalidImage);
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = ReadAt<Elf64_Phdr>(image + header.e_phoff + i * header.e_phentsize);
    if (segment.p_type != PT_NOTE) continue;
    for (size_t at = segment.p_offset; at < segment.p_offset + segment.p_filesz;) {
      const auto note = ReadAt<Elf64_Nhdr>(image + at);
      at += sizeof note + PaddedToWords(note.n_namesz);
      if (note.n_type == kMetadataNote) return Unpacker(image + at, note.n_descsz).Read();
      at += PaddedToWords(note.n_descsz);
    }
  }
  Refuse(hipErrorInvalidImage);
}

Kernel ReadKernel(const Packed& entry) {
  Kernel kernel;
  kernel.name = entry[".name"].text;
  kernel.shared_bytes = entry[".group_segment_fixed_size"].number;
  kernel.max_threads = entry[".max_flat_workgroup_size"].number;
  for (const Packed& extent : entry[".reqd_workgroup_size"].items) kernel.required_block.push_back(extent.number);
  for (const Packed& parameter : entry[".args"].items) {
    const std::string& kind = parameter[".value_kind"].text;
    // HIP supplies the hidden ones itself.
    if (kind.starts_with("hidden_")) continue;
    kernel.parameters.push_back({kind == "global_buffer", parameter[".offset"].number, parameter[".size"].number});
  }
  return kernel;
}

}  // namespace

CodeObject ReadCodeObject(const uint8_t* image) {
  const Packed metadata = ReadMetadata(image);
  CodeObject code;
  // Such as "amdgcn-amd-amdhsa--gfx942:xnack-".
  const std::string& target = metadata["amdhsa.target"].text;
  const size_t start = target.find("gfx");
  if (start == std::string::npos) Refuse(hipErrorInvalidImage);
  code.architecture = target.substr(start, target.find(':') - start);
  for (const Packed& entry : metadata["amdhsa.kernels"].items) code.kernels.push_back(ReadKernel(entry));
  return code;
}

}  // namespace standin
