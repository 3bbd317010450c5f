#include "narrowmm/base/status.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"

namespace narrowmm {
namespace {

struct Character {
  uint32_t code;
  size_t bytes;
};

// The character past ASCII that `text` starts with, if that is valid UTF-8.
std::optional<Character> FirstCharacter(absl::string_view text) {
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0xC0 || lead > 0xF4) return std::nullopt;
  const size_t bytes = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  uint32_t code = lead & 0x7F >> bytes;
  for (size_t i = 1; i < bytes; ++i) {
    if (i == text.size() || (text[i] & 0xC0) != 0x80) return std::nullopt;
    code = code << 6 | (text[i] & 0x3F);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kLeast[bytes] || code > 0x10FFFF || is_surrogate) {
    return std::nullopt;
  }
  return Character{code, bytes};
}

// Controls, marks of direction or of no width, separators of lines, and tags.
bool IsUnseen(uint32_t code) {
  constexpr std::pair<uint32_t, uint32_t> kRanges[] = {
      {0x80, 0x9F},     {0xAD, 0xAD},     {0x61C, 0x61C},
      {0x200B, 0x200F}, {0x2028, 0x202E}, {0x2060, 0x206F},
      {0xFEFF, 0xFEFF}, {0xFFF9, 0xFFFB}, {0xE0000, 0xE007F}};
  return std::any_of(std::begin(kRanges), std::end(kRanges), [&](auto range) {
    return code >= range.first && code <= range.second;
  });
}

}  // namespace

std::string Quoted(absl::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const std::optional<Character> wide = FirstCharacter(text);
    const absl::string_view bytes = text.substr(0, wide ? wide->bytes : 1);
    if (!wide.has_value()) {
      quoted += absl::CEscape(bytes);
    } else if (!IsUnseen(wide->code)) {
      absl::StrAppend(&quoted, bytes);
    } else if (wide->code <= 0xFFFF) {
      absl::StrAppend(&quoted, "\\u", absl::Hex(wide->code, absl::kZeroPad4));
    } else {
      absl::StrAppend(&quoted, "\\U", absl::Hex(wide->code, absl::kZeroPad8));
    }
    text.remove_prefix(bytes.size());
  }
  return quoted + "\"";
}

}  // namespace narrowmm
