#include "log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "settings.h"

namespace standin {
namespace {

auto& live_counts = *new std::map<std::string, long>;

}  // namespace

std::string Format(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char* text;
  if (vasprintf(&text, format, arguments) < 0) abort();
  va_end(arguments);
  std::string result = text;
  free(text);
  return result;
}

std::string Join(const std::vector<std::string>& parts) {
  std::string joined;
  for (const std::string& part : parts) joined += (joined.empty() ? "" : ",") + part;
  return joined;
}

std::string Quote(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char character : text) {
    const bool is_plain = character >= ' ' && character != '"' && character != '\\';
    quoted += is_plain ? std::string(1, character) : Format("\\u%04x", character);
  }
  return quoted + '"';
}

void Log(const char* type, const std::string& fields) {
  const std::string& path = GetSettings().log_path;
  if (path.empty()) return;
  static const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  const std::string line = Format("{\"type\":\"%s\",%s}\n", type, fields.c_str());
  if (write(file, line.data(), line.size()) == static_cast<ssize_t>(line.size())) return;
  fprintf(stderr, "hip stand-in: cannot write its log to %s\n", path.c_str());
  abort();
}

void LogViolation(const std::string& message) {
  fprintf(stderr, "hip stand-in: violation: %s\n", message.c_str());
  Log("violation", "\"message\":" + Quote(message));
}

void CountLive(const char* kind, int change) {
  live_counts[kind] += change;
  Log("live", Format("\"kind\":\"%s\",\"count\":%ld", kind, live_counts[kind]));
}

std::string DescribeLive() {
  std::vector<std::string> fields;
  for (const auto& [kind, count] : live_counts) {
    if (count != 0) fields.push_back(Format("\"%s\":%ld", kind.c_str(), count));
  }
  return "{" + Join(fields) + "}";
}

}  // namespace standin
