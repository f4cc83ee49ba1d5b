#include <fcntl.h>

#include <cerrno>

#include "file_lock.h"

namespace rt::bridge {

int TryLockByte(int descriptor, int64_t offset, bool exclusive) {
  struct flock range = {};
  range.l_type = exclusive ? F_WRLCK : F_RDLCK;
  range.l_whence = SEEK_SET;
  range.l_start = offset;
  range.l_len = 1;
  if (fcntl(descriptor, F_OFD_SETLK, &range) == 0) return 0;
  return errno == EACCES ? EAGAIN : errno;
}

}  // namespace rt::bridge
