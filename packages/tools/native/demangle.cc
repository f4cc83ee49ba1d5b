#include "symbols.h"

namespace rt::tools {
namespace {

bool Consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// One part of a name, which is its length and then its letters. Empty where something else comes next.
std::string_view ConsumePart(std::string_view& text) {
  if (Consume(text, "St")) return "std";
  Consume(text, "L");
  size_t digits = 0;
  size_t length = 0;
  while (digits < text.size() && digits < 4 && text[digits] >= '0' && text[digits] <= '9') {
    length = 10 * length + (text[digits++] - '0');
  }
  if (digits + length > text.size()) return {};
  const std::string_view part = text.substr(digits, length);
  text.remove_prefix(digits + length);
  return part.starts_with("_GLOBAL__N") ? "(anonymous)" : part;
}

}  // namespace

void AddDemangled(Line& line, std::string_view symbol) {
  std::string_view rest = symbol;
  const bool is_nested = Consume(rest, "_ZNK") || Consume(rest, "_ZN");
  Line name;
  if (is_nested || Consume(rest, "_Z")) {
    name.Add(ConsumePart(rest));
    for (std::string_view part; is_nested && !(part = ConsumePart(rest)).empty();) name.Add("::").Add(part);
  }
  // Templates, operators and constructors stay mangled, for c++filt.
  const bool is_whole = !name.view().empty() && name.view() != "std" && (!is_nested || rest.starts_with('E'));
  line.Add(is_whole ? name.view() : symbol);
}

}  // namespace rt::tools
