#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <map>

#include "loader/image.h"
#include "platform/processor.h"
#include "run/faults.h"

namespace rt::cpu {
namespace {

constexpr int64_t kPackedRelocationsTag = 36;  // DT_RELR

uint64_t PageSize() { return sysconf(_SC_PAGESIZE); }
uint64_t PageStart(uint64_t address) { return address / PageSize() * PageSize(); }
uint64_t PageEnd(uint64_t address) { return PageStart(address + PageSize() - 1); }

int ProtectionOf(const Elf64_Phdr& segment) {
  return (segment.p_flags & PF_R ? PROT_READ : 0) | (segment.p_flags & PF_W ? PROT_WRITE : 0) |
         (segment.p_flags & PF_X ? PROT_EXEC : 0);
}

Status NeedsSystemLoader(const std::string& need) {
  return Fail(RT_UNIMPLEMENTED,
              "the executable needs %s, which an embedded one cannot have; compile it with "
              "--iree-llvmcpu-link-embedded=false",
              need.c_str());
}

class EmbeddedImage : public Image {
 public:
  ~EmbeddedImage() override {
    if (base_) munmap(At(0), size_);
  }

  Status Load(const ElfFile& file) {
    if (file.ProgramHeader(PT_TLS)) return NeedsSystemLoader("thread-local storage");
    if (file.Dynamic(DT_REL) || file.Dynamic(kPackedRelocationsTag)) return NeedsSystemLoader("packed relocations");
    RT_TRY(CopySegments(file));
    RT_TRY(Relocate(file));
    RT_TRY(Protect(file));
    RT_TRY(ListFunctions(file));
    return Initialize(file);
  }

  void* FindFunction(const char* name) const override {
    const auto found = functions_.find(name);
    return found == functions_.end() ? nullptr : found->second;
  }

 private:
  uint8_t* At(uint64_t address) const { return reinterpret_cast<uint8_t*>(base_ + address); }

  Status SetProtection(uint64_t start, uint64_t end, int protection) {
    if (end <= start || mprotect(At(start), end - start, protection) == 0) return nullptr;
    if (errno == ENOMEM) return Fail(RT_RESOURCE_EXHAUSTED, "out of memory for an executable");
    return Fail(RT_PERMISSION_DENIED, "this system does not let rt map kernels to run: %s", strerror(errno));
  }

  Status CopySegments(const ElfFile& file) {
    segments_ = file.segments();
    size_ = PageEnd(segments_.back().p_vaddr + segments_.back().p_memsz);
    RT_TRY(Process().admit_allocation(size_));
    RT_TRY(AdmitMappings());
    void* mapping = mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
      return Fail(RT_RESOURCE_EXHAUSTED, "out of memory for an executable of %zu bytes", size_);
    base_ = reinterpret_cast<uintptr_t>(mapping);
    for (const Elf64_Phdr& segment : segments_) {
      const uint64_t end = PageEnd(segment.p_vaddr + segment.p_memsz);
      RT_TRY(SetProtection(PageStart(segment.p_vaddr), end, PROT_READ | PROT_WRITE));
      memcpy(At(segment.p_vaddr), file.bytes().data() + segment.p_offset, segment.p_filesz);
    }
    return nullptr;
  }

  Status AddressOfSymbol(const ElfFile& file, uint32_t index, uint64_t* address) const {
    Elf64_Sym symbol;
    std::string_view name;
    RT_TRY(file.Symbol(index, &symbol, &name));
    if (symbol.st_shndx != SHN_UNDEF) {
      *address = (symbol.st_shndx == SHN_ABS ? 0 : base_) + symbol.st_value;
      return nullptr;
    }
    *address = 0;
    const bool is_optional = index == STN_UNDEF || ELF64_ST_BIND(symbol.st_info) == STB_WEAK;
    return is_optional ? nullptr : NeedsSystemLoader("the symbol " + std::string(name) + " from another library");
  }

  Status Relocate(const ElfFile& file) {
    for (const Elf64_Rela& relocation : file.relocations()) {
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      const Relocation kind = RelocationOf(type);
      if (kind == Relocation::kNone) continue;
      if (kind == Relocation::kUnknown) return NeedsSystemLoader("a relocation of type " + std::to_string(type));
      uint64_t value = base_;
      if (kind == Relocation::kSymbolPlusAddend) RT_TRY(AddressOfSymbol(file, ELF64_R_SYM(relocation.r_info), &value));
      value += relocation.r_addend;
      memcpy(At(relocation.r_offset), &value, sizeof value);
    }
    return nullptr;
  }

  Status Protect(const ElfFile& file) {
    // Where pages are larger than the linker assumed, segments share one, and it needs all their permissions.
    uint64_t last_end = 0;
    int last_page_protection = 0;
    for (const Elf64_Phdr& segment : segments_) {
      const uint64_t start = PageStart(segment.p_vaddr), end = PageEnd(segment.p_vaddr + segment.p_memsz);
      const int own = ProtectionOf(segment);
      const int first_page_protection = start < last_end ? own | last_page_protection : own;
      if (own & PROT_EXEC) __builtin___clear_cache(At(segment.p_vaddr), At(segment.p_vaddr + segment.p_filesz));
      RT_TRY(SetProtection(start, end, own));
      if (first_page_protection != own) RT_TRY(SetProtection(start, start + PageSize(), first_page_protection));
      last_page_protection = end - start == PageSize() ? first_page_protection : own;
      last_end = end;
    }
    const Elf64_Phdr* constant = file.ProgramHeader(PT_GNU_RELRO);
    if (!constant) return nullptr;
    if (constant->p_vaddr > size_ || constant->p_memsz > size_ - constant->p_vaddr) {
      return Damaged("its read-only range lies outside it");
    }
    return SetProtection(PageEnd(constant->p_vaddr), PageStart(constant->p_vaddr + constant->p_memsz), PROT_READ);
  }

  Status ListFunctions(const ElfFile& file) {
    constexpr size_t kLongestName = 1024;
    uint64_t count;
    RT_TRY(file.CountSymbols(&count));
    for (uint64_t index = 1; index < count; index++) {
      Elf64_Sym symbol;
      std::string_view name;
      RT_TRY(file.Symbol(index, &symbol, &name));
      if (symbol.st_shndx == SHN_UNDEF || name.size() > kLongestName || !HasCode(At(symbol.st_value))) continue;
      functions_.emplace(name, At(symbol.st_value));
    }
    return nullptr;
  }

  Status Initialize(const ElfFile& file) {
    std::vector<void*> initializers;
    if (file.Dynamic(DT_INIT)) initializers.push_back(At(file.Dynamic(DT_INIT)));
    const auto* array = reinterpret_cast<void* const*>(At(file.Dynamic(DT_INIT_ARRAY)));
    const uint64_t count = file.Dynamic(DT_INIT_ARRAYSZ) / sizeof(void*);
    if (!HasArray(array, count)) return Damaged("its list of initializers lies outside it");
    for (uint64_t i = 0; i < count; i++) {
      if (array[i] && reinterpret_cast<intptr_t>(array[i]) != -1) initializers.push_back(array[i]);
    }
    for (void* initializer : initializers) {
      if (!HasCode(initializer)) return Damaged("an initializer lies outside its code");
      RT_TRY(CallGuarded("the executable", [initializer] { CallIsolated(initializer, 0, nullptr); }));
    }
    return nullptr;
  }

  size_t size_ = 0;
  std::map<std::string, void*> functions_;
};

}  // namespace

Status LoadEmbeddedImage(ByteSpan bytes, std::unique_ptr<Image>* image) {
  ElfFile file;
  RT_TRY(file.Parse(bytes));
  auto loaded = std::make_unique<EmbeddedImage>();
  RT_TRY(loaded->Load(file));
  *image = std::move(loaded);
  return nullptr;
}

}  // namespace rt::cpu
