#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstring>
#include <optional>
#include <string>

#include "platform/address_space.h"
#include "platform/mapped_file.h"
#include "platform/sealed_pages.h"
#include "platform/watched_range.h"
#include "statistics.h"

namespace rt {
namespace {

rt_code CodeOfErrno(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
      return RT_NOT_FOUND;
    case EACCES:
    case EPERM:
      return RT_PERMISSION_DENIED;
    case ENOMEM:
    case EMFILE:
    case ENFILE:
      return RT_RESOURCE_EXHAUSTED;
    case ELOOP:
    case ENAMETOOLONG:
      return RT_INVALID_ARGUMENT;
    case EIO:
      return RT_DATA_LOSS;
    default:
      return RT_UNAVAILABLE;
  }
}

// Its addresses hold the file, with a page of zeros on each side for loads that pass its ends, and the probe: a second
// mapping of the file's last page. A cut before that page makes the probe fault, and a cut inside it zeroes the last
// word that was not zero. Writes to the first mapping do not reach the probe.
class MappedFile : public rt_bytes {
 public:
  static constexpr uint32_t kKind = RT_KIND_BYTES;

  explicit MappedFile(const char* path) : rt_bytes{}, path_(path) {
    check = [](rt_bytes* self) { return static_cast<MappedFile*>(self)->Check().Leak(); };
    read = ReadFile;
  }

  static rt_status* ReadFile(rt_bytes* self, uint64_t offset, void* target, uint64_t length) {
    return static_cast<MappedFile*>(self)->Read(offset, static_cast<uint8_t*>(target), length).Leak();
  }

  Status Duplicate(Ref<rt_bytes>* bytes) {
    RT_TRY(Check());
    Ref<MappedFile> file = Make<MappedFile>(path_.c_str());
    file->descriptor_ = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
    if (file->descriptor_ < 0) return SystemFailure("open");
    file->size = size;
    RT_TRY(file->Map(false));
    *bytes = Ref<rt_bytes>::Adopt(file.Leak());
    return nullptr;
  }

  ~MappedFile() {
    watch_.reset();
    if (data) {
      ReleaseAddresses(data - PageSize(), ReservedSize());
      statistics.mapped_bytes -= size;
    }
    if (descriptor_ >= 0) close(descriptor_);
  }

  Status Open() {
    // Without O_NONBLOCK, opening a pipe would wait for its writer.
    descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat file;
    if (descriptor_ < 0 || fstat(descriptor_, &file) != 0) return SystemFailure("open");
    if (!S_ISREG(file.st_mode)) {
      return Fail(RT_INVALID_ARGUMENT, "expected a file at %s, but it is %s", path_.c_str(),
                  S_ISDIR(file.st_mode) ? "a directory" : "a pipe or a device");
    }
    size = file.st_size;
    return nullptr;
  }

  Status Map(bool is_writable) {
    uint8_t* reserved = nullptr;
    RT_TRY(ReserveAddresses(ReservedSize(), 4, &reserved));
    data = reserved + PageSize();
    statistics.mapped_bytes += size;
    if (!CommitMemory(reserved, PageSize()) || !CommitMemory(data + FileSize(), PageSize()))
      return SystemFailure("map");
    if (size == 0) return nullptr;

    uint8_t* probe_page = data + FileSize() + PageSize();
    const int private_flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE;
    if (mmap(data, FileSize(), PROT_READ | (is_writable ? PROT_WRITE : 0), private_flags, descriptor_, 0) ==
        MAP_FAILED) {
      return SystemFailure("map");
    }
    if (mmap(probe_page, PageSize(), PROT_READ, private_flags, descriptor_, FileSize() - PageSize()) == MAP_FAILED) {
      return SystemFailure("map");
    }
    watch_.emplace(data, ReservedSize() - PageSize());
    ChooseProbe(reinterpret_cast<const uint64_t*>(probe_page), size - (FileSize() - PageSize()));
    return nullptr;
  }

 private:
  uint64_t FileSize() const { return RoundUp(size, PageSize()); }
  uint64_t ReservedSize() const { return FileSize() + 3 * PageSize(); }

  void ChooseProbe(const uint64_t* page, uint64_t length) {
    // The last word may reach past the file's end, where an append would change it.
    size_t index = (length - 1) / 8;
    probe_mask_ = ~uint64_t{0} >> (8 * (7 - (length - 1) % 8));
    for (; index > 0 && (page[index] & probe_mask_) == 0; index--) probe_mask_ = ~uint64_t{0};
    probe_ = page + index;
    probe_value_ = ReadProbe();
  }

  [[gnu::no_sanitize("thread")]] uint64_t ReadProbe() const { return *probe_ & probe_mask_; }

  Status Check() {
    if (!watch_) return nullptr;
    WatchedRange& range = *watch_;
    if (ReadProbe() != probe_value_) range->is_lost = true;
    if (range->is_lost) return Loss();
    return range->is_written ? WrittenConstant() : nullptr;
  }

  Status Read(uint64_t offset, uint8_t* target, uint64_t length) {
    if (offset > size || length > size - offset) {
      return Fail(RT_OUT_OF_RANGE, "%" PRIu64 " bytes at offset %" PRIu64 " do not fit in %s, which has %" PRIu64,
                  length, offset, path_.c_str(), size);
    }
    for (uint64_t done = 0; done < length;) {
      const ssize_t count = pread(descriptor_, target + done, length - done, offset + done);
      if (count == 0) return Loss();
      if (count < 0 && errno != EINTR) return SystemFailure("read");
      if (count > 0) done += count;
    }
    return Check();
  }

  Status Loss() const {
    return Fail(RT_DATA_LOSS,
                "%s had %" PRIu64
                " bytes, and was cut short or overwritten while in use; load it again, and replace such a file by "
                "renaming a new one over it",
                path_.c_str(), size);
  }

  Status SystemFailure(const char* action) const {
    const int error = errno;
    return Fail(CodeOfErrno(error), "cannot %s %s: %s", action, path_.c_str(), strerror(error));
  }

  const std::string path_;
  int descriptor_ = -1;
  std::optional<WatchedRange> watch_;
  const volatile uint64_t* probe_ = nullptr;
  uint64_t probe_mask_ = 0;
  uint64_t probe_value_ = 0;
};

}  // namespace

Status MapFile(const char* path, bool is_writable, Ref<rt_bytes>* bytes) {
  Ref<MappedFile> file = Make<MappedFile>(path);
  RT_TRY(file->Open());
  RT_TRY(file->Map(is_writable));
  *bytes = Ref<rt_bytes>::Adopt(file.Leak());
  return nullptr;
}

Status RemapFile(rt_bytes* original, Ref<rt_bytes>* bytes) {
  if (original->read != MappedFile::ReadFile) return Fail(RT_INVALID_ARGUMENT, "these bytes map no file");
  return static_cast<MappedFile*>(original)->Duplicate(bytes);
}

}  // namespace rt
