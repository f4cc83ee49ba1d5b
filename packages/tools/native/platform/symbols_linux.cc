#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <span>

#include "symbols.h"

namespace rt::tools {
namespace {

class ElfFile {
 public:
  explicit ElfFile(const char* path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return;
    struct stat status;
    if (fstat(descriptor, &status) == 0) {
      void* mapping = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
      if (mapping != MAP_FAILED) bytes_ = {static_cast<char*>(mapping), static_cast<size_t>(status.st_size)};
    }
    close(descriptor);
  }
  ElfFile(const ElfFile&) = delete;
  ~ElfFile() {
    if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
  }

  // Adds the function that holds `address`, as the file numbers addresses.
  bool AddFunction(Line& line, uint64_t address) const {
    const auto header = Table<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr));
    if (header.empty() || memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return false;
    const auto sections = Table<Elf64_Shdr>(header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
    for (const Elf64_Shdr& section : sections) {
      const bool has_symbols = section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM;
      if (!has_symbols || section.sh_link >= sections.size()) continue;
      const auto names = Table<char>(sections[section.sh_link].sh_offset, sections[section.sh_link].sh_size);
      for (const Elf64_Sym& symbol : Table<Elf64_Sym>(section.sh_offset, section.sh_size)) {
        const bool holds = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && address - symbol.st_value < symbol.st_size;
        if (!holds || symbol.st_name >= names.size()) continue;
        const char* name = &names[symbol.st_name];
        AddDemangled(line, {name, strnlen(name, names.size() - symbol.st_name)});
        line.Add("+").AddHex(address - symbol.st_value);
        return true;
      }
    }
    return false;
  }

 private:
  template <typename T>
  std::span<const T> Table(uint64_t offset, uint64_t length) const {
    if (offset > bytes_.size() || length > bytes_.size() - offset) return {};
    return {reinterpret_cast<const T*>(bytes_.data() + offset), length / sizeof(T)};
  }

  std::span<char> bytes_;
};

}  // namespace

void AddCodeLocation(Line& line, const void* address) {
  Dl_info info;
  link_map* library = nullptr;
  if (!dladdr1(address, &info, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) || !library) {
    line.AddHex(reinterpret_cast<uintptr_t>(address)).Add(" (a kernel, or compiled JavaScript)");
    return;
  }
  const uint64_t offset = reinterpret_cast<uintptr_t>(address) - library->l_addr;
  const ElfFile file(library->l_name[0] ? library->l_name : "/proc/self/exe");
  if (!file.AddFunction(line, offset)) line.Add("??");
  const char* slash = strrchr(info.dli_fname, '/');
  line.Add(" (").Add(slash ? slash + 1 : info.dli_fname).Add("+").AddHex(offset).Add(")");
}

}  // namespace rt::tools
