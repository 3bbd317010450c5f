#ifndef NARROWMM_FORMATS_LINES_H_
#define NARROWMM_FORMATS_LINES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "narrowmm/base/status.h"

namespace narrowmm::internal {

// Reads text word by word and line by line, keeping count for error messages.
// Lines may end in LF, CRLF or CR, and a UTF-8 byte order mark is passed over.
class Lines {
 public:
  explicit Lines(absl::string_view text)
      : rest_(absl::StripPrefix(text, "\xEF\xBB\xBF")) {}

  // Moves to the next line that is not blank. Returns false at the end.
  bool Next() {
    while (!rest_.empty()) {
      line_ = Take(rest_, [](char c) { return !IsLineEnd(c); });
      absl::ConsumePrefix(&rest_, "\r");
      absl::ConsumePrefix(&rest_, "\n");
      ++number_;
      Take(line_, IsSpace);
      if (!line_.empty()) return true;
    }
    return false;
  }

  // The next word of the line, or nothing at its end.
  absl::string_view Word() {
    const absl::string_view word =
        Take(line_, [](char c) { return !IsSpace(c); });
    Take(line_, IsSpace);
    return word;
  }

  // What is left of the line.
  absl::string_view line() const { return line_; }

  // How many lines that are not empty, or how many words, follow this line.
  // Counting is many times faster than reading them.
  int64_t LinesLeft() const {
    return CountRuns([](char c) { return IsLineEnd(c); });
  }
  int64_t WordsLeft() const {
    return CountRuns([](char c) { return IsLineEnd(c) || IsSpace(c); });
  }

  template <typename... Pieces>
  absl::Status Error(const Pieces&... pieces) const {
    return Invalid("line ", number_, ": ", pieces...);
  }

 private:
  static bool IsLineEnd(char c) { return c == '\n' || c == '\r'; }
  static bool IsSpace(char c) { return c == ' ' || c == '\t'; }

  template <typename IsSeparator>
  int64_t CountRuns(IsSeparator separates) const {
    if (rest_.empty()) return 0;
    int64_t runs = separates(rest_[0]) ? 0 : 1;
    // No branch, so that the loop is vectorized.
    for (size_t i = 1; i < rest_.size(); ++i) {
      runs += int{separates(rest_[i - 1])} & int{!separates(rest_[i])};
    }
    return runs;
  }

  template <typename Keep>
  static absl::string_view Take(absl::string_view& text, Keep keep) {
    const size_t size =
        std::find_if_not(text.begin(), text.end(), keep) - text.begin();
    const absl::string_view taken = text.substr(0, size);
    text.remove_prefix(size);
    return taken;
  }

  absl::string_view rest_;
  absl::string_view line_;
  int64_t number_ = 0;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_LINES_H_
