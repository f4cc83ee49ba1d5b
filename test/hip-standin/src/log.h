// The log: one JSON object a line, written at once so that it survives a crash. Callers hold the lock.
#pragma once

#include <string>
#include <vector>

namespace standin {

[[gnu::format(printf, 1, 2)]] std::string Format(const char* format, ...);
std::string Join(const std::vector<std::string>& parts);
std::string Quote(const std::string& text);

// `fields` is the inside of a JSON object.
void Log(const char* type, const std::string& fields);
// Something that real HIP would refuse, or leave undefined. It also goes to stderr.
void LogViolation(const std::string& message);
// Keeps the leak count: `change` is 1 for something made, and -1 for something released.
void CountLive(const char* kind, int change);
std::string DescribeLive();

}  // namespace standin
