#include "settings.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace standin {
namespace {

// A mistyped setting must not leave a test passing for the wrong reason.
[[noreturn]] void RejectSetting(const char* name, const std::string& value, const char* expected) {
  fprintf(stderr, "hip stand-in: %s must be %s, but has \"%s\"\n", name, expected, value.c_str());
  abort();
}

std::string TextSetting(const char* name, const char* otherwise) {
  const char* value = getenv(name);
  return value && *value ? value : otherwise;
}

uint64_t NumberSetting(const char* name, const char* otherwise) {
  const std::string text = TextSetting(name, otherwise);
  if (text.find_first_not_of("0123456789") != std::string::npos) RejectSetting(name, text, "a whole number");
  return strtoull(text.c_str(), nullptr, 10);
}

Fault ParseFault(const std::string& text) {
  char site[64];
  unsigned long occurrence;
  int error;
  const bool once = sscanf(text.c_str(), "%63[^:]:%lu=%d", site, &occurrence, &error) == 3;
  if (!once && sscanf(text.c_str(), "%63[^:]:%lu+=%d", site, &occurrence, &error) != 3) {
    RejectSetting("HIP_STANDIN_FAULTS", text, "a list of SITE:N=ERROR or SITE:N+=ERROR");
  }
  return {site, occurrence, !once, static_cast<hipError_t>(error)};
}

Settings* ReadSettings() {
  auto* settings = new Settings{
      .device_count = static_cast<int>(std::min<uint64_t>(NumberSetting("HIP_STANDIN_DEVICES", "8"), kMaxDevices)),
      .architecture = TextSetting("HIP_STANDIN_ARCHITECTURE", "gfx942"),
      .memory_bytes = NumberSetting("HIP_STANDIN_MEMORY", "17179869184"),
      .allows_peers = NumberSetting("HIP_STANDIN_PEERS", "1") != 0,
      .delay_microseconds = NumberSetting("HIP_STANDIN_DELAY_US", "200"),
      .kernel_microseconds = NumberSetting("HIP_STANDIN_KERNEL_US", "0"),
      .log_path = TextSetting("HIP_STANDIN_LOG", ""),
      .faults = {},
  };
  const std::string faults = TextSetting("HIP_STANDIN_FAULTS", "");
  for (size_t start = 0; start < faults.size();) {
    const size_t end = std::min(faults.find(',', start), faults.size());
    settings->faults.push_back(ParseFault(faults.substr(start, end - start)));
    start = end + 1;
  }
  return settings;
}

}  // namespace

const Settings& GetSettings() {
  static const Settings* settings = ReadSettings();
  return *settings;
}

}  // namespace standin
