#include "loader/elf_file.h"

#include "platform/processor.h"

namespace rt::cpu {
namespace {

constexpr uint64_t kLargestImage = uint64_t{1} << 32;
constexpr size_t kMaxProgramHeaders = 64;

struct FatHeader {
  static constexpr uint32_t kMagic = 0x1f0e70fa;
  uint32_t magic;
  uint16_t version;
  uint8_t record_count;
  uint8_t reserved;
};

struct FatRecord {
  uint16_t machine;
  uint8_t system, system_version, word_size, byte_order, reserved[2];
  uint64_t offset, size;
};

bool Fits(uint64_t offset, uint64_t length, uint64_t size) { return offset <= size && length <= size - offset; }

// By copying, since nothing in the file need be aligned.
template <typename T>
bool Read(ByteSpan bytes, uint64_t offset, T* value) {
  if (!Fits(offset, sizeof(T), bytes.size())) return false;
  memcpy(value, bytes.data() + offset, sizeof(T));
  return true;
}

const char* MachineName(uint16_t machine) {
  switch (machine) {
    case EM_X86_64:
      return "x86_64";
    case EM_386:
      return "x86_32";
    case EM_AARCH64:
      return "arm_64";
    case EM_ARM:
      return "arm_32";
    case EM_RISCV:
      return "RISC-V";
    default:
      return "an unknown processor";
  }
}

Status OtherProcessor(const char* built_for) {
  return Fail(RT_INCOMPATIBLE, "the executable was built for %s, but this machine is %s; compile the module for it",
              built_for, kArchitecture);
}

}  // namespace

Status Damaged(const char* what) { return Fail(RT_INVALID_ARGUMENT, "the executable is damaged: %s", what); }

Status ElfFile::Parse(ByteSpan bytes) {
  bytes_ = bytes;
  RT_TRY(SelectFromFat());
  RT_TRY(ParseHeaders());
  RT_TRY(ParseDynamic());
  RT_TRY(ParseRelocations(Dynamic(DT_RELA), Dynamic(DT_RELASZ)));
  return ParseRelocations(Dynamic(DT_JMPREL), Dynamic(DT_PLTRELSZ));
}

Status ElfFile::SelectFromFat() {
  FatHeader header;
  if (!Read(bytes_, 0, &header) || header.magic != FatHeader::kMagic) return nullptr;
  if (header.version != 1) {
    return Fail(RT_UNIMPLEMENTED, "the executable is a fat ELF file of version %u, but rt reads 1", header.version);
  }
  const char* built_for = "no processor";
  for (uint32_t i = 0; i < header.record_count; i++) {
    FatRecord record;
    if (!Read(bytes_, sizeof header + i * sizeof record, &record)) return Damaged("its list of parts is cut short");
    const bool is_for_linux =
        record.system == ELFOSABI_NONE || record.system == ELFOSABI_LINUX || record.system == ELFOSABI_STANDALONE;
    if (record.machine != kElfMachine || record.word_size != ELFCLASS64 || !is_for_linux) {
      built_for = record.machine == kElfMachine ? "another system" : MachineName(record.machine);
      continue;
    }
    if (!Fits(record.offset, record.size, bytes_.size())) return Damaged("one of its parts lies outside it");
    bytes_ = bytes_.subspan(record.offset, record.size);
    return nullptr;
  }
  return OtherProcessor(built_for);
}

Status ElfFile::ParseHeaders() {
  Elf64_Ehdr file;
  if (!Read(bytes_, 0, &file) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0) return Damaged("it is not an ELF file");
  if (file.e_machine != kElfMachine) return OtherProcessor(MachineName(file.e_machine));
  if (file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_ident[EI_DATA] != ELFDATA2LSB) {
    return Damaged("it is not a 64-bit, little-endian ELF file");
  }
  if (file.e_type != ET_DYN) return Damaged("it is not a shared object");
  if (file.e_phentsize != sizeof(Elf64_Phdr) || file.e_phnum > kMaxProgramHeaders ||
      !Fits(file.e_phoff, file.e_phnum * sizeof(Elf64_Phdr), bytes_.size())) {
    return Damaged("its program headers do not fit in it");
  }

  headers_.resize(file.e_phnum);
  uint64_t end = 0;
  for (size_t i = 0; i < headers_.size(); i++) {
    Elf64_Phdr& header = headers_[i];
    Read(bytes_, file.e_phoff + i * sizeof header, &header);
    if (header.p_type != PT_LOAD || header.p_memsz == 0) continue;
    if (header.p_filesz > header.p_memsz || !Fits(header.p_offset, header.p_filesz, bytes_.size())) {
      return Damaged("a segment lies outside it");
    }
    if (header.p_vaddr < end) return Damaged("its segments overlap");
    if (!Fits(header.p_vaddr, header.p_memsz, kLargestImage)) return Damaged("its segments span more than 4 GiB");
    end = header.p_vaddr + header.p_memsz;
    segments_.push_back(header);
  }
  return segments_.empty() ? Damaged("it has no segment to load") : nullptr;
}

Status ElfFile::ParseDynamic() {
  const Elf64_Phdr* header = ProgramHeader(PT_DYNAMIC);
  if (!header) return Damaged("it has no dynamic section");
  const ByteSpan table = From(header->p_vaddr);
  constexpr size_t kMaxEntries = 1024;
  for (Elf64_Dyn entry; dynamic_.size() < kMaxEntries && Read(table, dynamic_.size() * sizeof entry, &entry);) {
    if (entry.d_tag == DT_NULL) return nullptr;
    dynamic_.push_back(entry);
  }
  return Damaged("its dynamic section has no end");
}

Status ElfFile::ParseRelocations(uint64_t address, uint64_t size) {
  const ByteSpan table = From(address);
  if (size > table.size() || size % sizeof(Elf64_Rela) != 0) return Damaged("its relocations lie outside it");
  for (uint64_t offset = 0; offset < size; offset += sizeof(Elf64_Rela)) {
    Elf64_Rela& relocation = relocations_.emplace_back();
    Read(table, offset, &relocation);
    bool is_inside = RelocationOf(ELF64_R_TYPE(relocation.r_info)) == Relocation::kNone;
    for (const Elf64_Phdr& segment : segments_) {
      is_inside |= Fits(relocation.r_offset - segment.p_vaddr, sizeof(uint64_t), segment.p_memsz);
    }
    if (!is_inside) return Damaged("a relocation points outside it");
  }
  return nullptr;
}

ByteSpan ElfFile::From(uint64_t address) const {
  for (const Elf64_Phdr& segment : segments_) {
    const uint64_t offset = address - segment.p_vaddr;
    if (offset < segment.p_filesz) return bytes_.subspan(segment.p_offset + offset, segment.p_filesz - offset);
  }
  return {};
}

const Elf64_Phdr* ElfFile::ProgramHeader(uint32_t type) const {
  for (const Elf64_Phdr& header : headers_) {
    if (header.p_type == type) return &header;
  }
  return nullptr;
}

uint64_t ElfFile::Dynamic(int64_t tag) const {
  for (const Elf64_Dyn& entry : dynamic_) {
    if (entry.d_tag == tag) return entry.d_un.d_val;
  }
  return 0;
}

Status ElfFile::Symbol(uint64_t index, Elf64_Sym* symbol, std::string_view* name) const {
  if (!Read(From(Dynamic(DT_SYMTAB)), index * sizeof *symbol, symbol)) return Damaged("a symbol lies outside it");
  const ByteSpan bytes = From(Dynamic(DT_STRTAB));
  const std::string_view strings(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const size_t end = strings.find('\0', symbol->st_name);
  if (end == strings.npos) return Damaged("a symbol's name lies outside it");
  *name = strings.substr(symbol->st_name, end - symbol->st_name);
  return nullptr;
}

Status ElfFile::CountSymbols(uint64_t* count) const {
  uint32_t word;
  if (const uint64_t table = Dynamic(DT_HASH)) {
    if (!Read(From(table), 4, &word)) return Damaged("its hash table lies outside it");
    *count = word;
    return nullptr;
  }
  // A GNU hash table has no count. The last symbol ends the chain that starts highest.
  const ByteSpan table = Dynamic(DT_GNU_HASH) ? From(Dynamic(DT_GNU_HASH)) : ByteSpan();
  struct {
    uint32_t bucket_count, first_symbol, filter_words, filter_shift;
  } header;
  if (!Read(table, 0, &header)) return Damaged("it has no hash table of its symbols");
  uint64_t offset = sizeof header + uint64_t{header.filter_words} * 8;
  uint64_t last = 0;
  for (uint32_t i = 0; i < header.bucket_count; i++, offset += 4) {
    if (!Read(table, offset, &word)) return Damaged("its hash table lies outside it");
    last = std::max<uint64_t>(last, word);
  }
  for (; last >= header.first_symbol; last++) {
    if (!Read(table, offset + 4 * (last - header.first_symbol), &word)) return Damaged("its hash table has no end");
    if (word & 1) break;
  }
  *count = last + 1;
  return nullptr;
}

}  // namespace rt::cpu
