// What a test asks of the stand-in, through the environment. README.md lists the variables.
#pragma once

#include <string>
#include <vector>

#include "hip_types.h"

namespace standin {

inline constexpr int kMaxDevices = 8;

struct Fault {
  std::string site;
  uint64_t occurrence;  // from 1
  bool repeats;
  hipError_t error;
};

struct Settings {
  int device_count;
  std::string architecture;
  uint64_t memory_bytes;
  bool allows_peers;
  uint64_t delay_microseconds;
  uint64_t kernel_microseconds;
  std::string log_path;
  std::vector<Fault> faults;
};

const Settings& GetSettings();

}  // namespace standin
