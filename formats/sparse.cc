#include "narrowmm/formats/sparse.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/lines.h"
#include "narrowmm/internal/runtime/float_mode.h"

namespace narrowmm {
namespace {

using internal::Lines;

// A word as an error shows it.
std::string Shown(absl::string_view word) {
  constexpr size_t kLongest = 40;
  if (word.empty()) return "missing";
  // All is escaped but ASCII, so that a space of some other kind shows.
  return absl::StrCat("\"", absl::CEscape(word.substr(0, kLongest)), "\"");
}

bool IsBanner(absl::string_view line) {
  // Some writers put a single percent sign.
  return absl::StartsWithIgnoreCase(line, "%%MatrixMarket") ||
         absl::StartsWithIgnoreCase(line, "%MatrixMarket");
}

std::vector<absl::string_view> SmtxSizes(absl::string_view line) {
  return absl::StrSplit(line, absl::MaxSplits(',', 3));
}

}  // namespace

class internal::SparseParser {
 public:
  explicit SparseParser(absl::string_view text) : lines_(text) {}

  absl::StatusOr<SparseFile> Parse() && {
    lines_.Next();
    NARROWMM_RETURN_IF_ERROR(IsBanner(lines_.line()) ? ReadMatrixMarket()
                                                     : ReadSmtx());
    return std::move(file_);
  }

 private:
  struct Banner {
    bool has_values;
    int mirror;  // What an entry's reflection is multiplied by, or 0 for none.
  };

  absl::StatusOr<Banner> ReadBanner() {
    if (const absl::string_view first = lines_.Word();
        !absl::EndsWithIgnoreCase(first, "MatrixMarket")) {
      return lines_.Error("the banner's words need plain spaces between them: ",
                          Shown(first));
    }
    const auto word = [&] {
      return absl::AsciiStrToLower(lines_.Word().substr(0, 40));
    };
    const std::string object = word();
    const std::string form = word();
    const std::string field = word();
    const std::string symmetry = word();
    if (object != "matrix") {
      return lines_.Error("the object is ", Shown(object), ", not a matrix");
    }
    if (form == "array") {
      return lines_.Error(
          "this is a dense (array) file; only sparse (coordinate) ones are "
          "read");
    }
    if (form != "coordinate") {
      return lines_.Error("the format is ", Shown(form), ", not coordinate");
    }
    if (field == "complex" || symmetry == "hermitian") {
      return lines_.Error(
          "this is a complex matrix; only real, integer and pattern ones are "
          "read");
    }
    if (field != "real" && field != "double" && field != "float" &&
        field != "integer" && field != "unsigned-integer" &&
        field != "pattern") {
      return lines_.Error("the field is ", Shown(field),
                          ", not real, integer or pattern");
    }
    if (symmetry != "general" && symmetry != "symmetric" &&
        symmetry != "skew-symmetric") {
      return lines_.Error("the symmetry is ", Shown(symmetry),
                          ", not general, symmetric or skew-symmetric");
    }
    return Banner{field != "pattern", symmetry == "general"     ? 0
                                      : symmetry == "symmetric" ? 1
                                                                : -1};
  }

  bool NextDataLine() {
    while (lines_.Next()) {
      if (lines_.line()[0] != '%') return true;
    }
    return false;
  }

  absl::Status ReadMatrixMarket() {
    NARROWMM_ASSIGN_OR_RETURN(const Banner banner, ReadBanner());
    if (!NextDataLine()) {
      return lines_.Error("the file ends before its line of sizes");
    }
    const absl::string_view sizes[] = {lines_.Word(), lines_.Word(),
                                       lines_.Word()};
    NARROWMM_RETURN_IF_ERROR(EndLine());
    NARROWMM_ASSIGN_OR_RETURN(const int64_t count, ReadSizes(sizes));
    NARROWMM_RETURN_IF_ERROR(
        MakeRoom(count, lines_.LinesLeft(), banner.mirror == 0 ? 1 : 2));
    if (banner.mirror != 0 && file_.rows_ != file_.cols_) {
      return lines_.Error("a symmetric matrix must be square, not ",
                          file_.rows_, "x", file_.cols_);
    }
    for (int64_t i = 0; i < count; ++i) {
      if (!NextDataLine()) {
        return lines_.Error("the file ends after ", i, " of its ", count,
                            " entries");
      }
      NARROWMM_RETURN_IF_ERROR(ReadEntry(banner));
    }
    if (NextDataLine()) {
      return lines_.Error("there are more entries than the ", count,
                          " declared");
    }
    return absl::OkStatus();
  }

  absl::Status ReadEntry(Banner banner) {
    NARROWMM_ASSIGN_OR_RETURN(const int64_t row,
                              Integer("row", lines_.Word(), 1, file_.rows_));
    NARROWMM_ASSIGN_OR_RETURN(const int64_t col,
                              Integer("column", lines_.Word(), 1, file_.cols_));
    float value = 1;
    if (banner.has_values) {
      const absl::string_view word = lines_.Word();
      if (!absl::SimpleAtof(word, &value)) {
        return lines_.Error("the value is ", Shown(word), ", not a number");
      }
      if (std::isinf(value) && !absl::StrContainsIgnoreCase(word, "inf")) {
        return lines_.Error("the value ", Shown(word), " is too large for f32");
      }
    }
    if (!banner.has_values && !AtLineEnd()) {
      // Some writers give a pattern its ones.
      const absl::string_view word = lines_.Word();
      if (double one = 0; !absl::SimpleAtod(word, &one) || one != 1) {
        return lines_.Error("a pattern's entries are all 1, but this one has ",
                            Shown(word),
                            "; for values, the field must be real");
      }
    }
    if (banner.mirror == -1 && row == col && value != 0) {
      return lines_.Error(
          "a skew-symmetric matrix has only zeros on its diagonal");
    }
    Add({row - 1, col - 1, value});
    if (banner.mirror != 0 && row != col) {
      Add({col - 1, row - 1, banner.mirror == 1 ? value : -value});
    }
    return EndLine();
  }

  absl::Status ReadSmtx() {
    const std::vector<absl::string_view> sizes = SmtxSizes(lines_.line());
    if (sizes.size() != 3) {
      return Invalid(
          "the file starts with neither a %%MatrixMarket banner nor "
          "smtx's \"rows, columns, entries\"");
    }
    NARROWMM_ASSIGN_OR_RETURN(const int64_t count, ReadSizes(sizes.data()));
    const int64_t columns =
        std::max<int64_t>(lines_.WordsLeft() - (file_.rows_ + 1), 0);
    NARROWMM_RETURN_IF_ERROR(MakeRoom(count, columns, 1));
    if (!lines_.Next()) return lines_.Error("the file ends before its offsets");
    NARROWMM_RETURN_IF_ERROR(
        Integer("first offset", lines_.Word(), 0, 0).status());
    for (int64_t row = 0; row < file_.rows_; ++row) {
      const auto begin = static_cast<int64_t>(file_.count_);
      NARROWMM_ASSIGN_OR_RETURN(
          const int64_t end,
          Integer("next offset", lines_.Word(), begin, count));
      for (int64_t i = begin; i < end; ++i) Add({row, 0, 1});
    }
    NARROWMM_RETURN_IF_ERROR(EndLine());
    if (static_cast<int64_t>(file_.count_) != count) {
      return lines_.Error("the offsets end at ", file_.count_, ", not at the ",
                          count, " entries");
    }
    if (!lines_.Next() && count > 0) {
      return lines_.Error("the file ends before its columns");
    }
    for (int64_t i = 0; i < count; ++i) {
      NARROWMM_ASSIGN_OR_RETURN(
          file_.buffer_.As<Triple>()[i].col,
          Integer("next column", lines_.Word(), 0, file_.cols_ - 1));
    }
    NARROWMM_RETURN_IF_ERROR(EndLine());
    return lines_.Next() ? lines_.Error("there is more after the columns")
                         : absl::OkStatus();
  }

  // Keeps the numbers of rows and columns, and returns that of the entries.
  absl::StatusOr<int64_t> ReadSizes(const absl::string_view* sizes) {
    NARROWMM_ASSIGN_OR_RETURN(file_.rows_, Integer("number of rows", sizes[0],
                                                   0, kMaxSparseFileDimension));
    NARROWMM_ASSIGN_OR_RETURN(
        file_.cols_,
        Integer("number of columns", sizes[1], 0, kMaxSparseFileDimension));
    return Integer("number of entries", sizes[2], 0, INT64_MAX);
  }

  absl::Status MakeRoom(int64_t claimed, int64_t most, int triples_per_entry) {
    // A small file is read as far as it goes, for an error that names the line.
    constexpr int64_t kAlwaysTried = 4096;
    if (claimed > std::max(most, kAlwaysTried)) {
      return lines_.Error("the file is cut short or wrong: it claims ", claimed,
                          " entries, but holds at most ", most);
    }
    return file_.buffer_.Reserve(claimed * triples_per_entry * sizeof(Triple));
  }

  absl::StatusOr<int64_t> Integer(const char* name, absl::string_view word,
                                  int64_t min, int64_t max) const {
    int64_t value = 0;
    if (absl::SimpleAtoi(word, &value) && value >= min && value <= max) {
      return value;
    }
    return lines_.Error("the ", name, " is ", Shown(word),
                        ", but must be a whole number from ", min, " to ", max);
  }

  bool AtLineEnd() const {
    return lines_.line().empty() || lines_.line()[0] == '%';
  }

  absl::Status EndLine() const {
    if (AtLineEnd()) return absl::OkStatus();
    return lines_.Error("unexpected ", Shown(lines_.line()), " at the end");
  }

  void Add(Triple triple) {
    file_.buffer_.As<Triple>()[file_.count_++] = triple;
  }

  Lines lines_;
  SparseFile file_;
};

bool LooksLikeSparse(absl::string_view text) {
  constexpr size_t kLongestStart = 4096;
  Lines lines(text.substr(0, kLongestStart));
  lines.Next();
  const std::vector<absl::string_view> sizes = SmtxSizes(lines.line());
  int64_t rows = 0;
  return IsBanner(lines.line()) ||
         (sizes.size() == 3 && absl::SimpleAtoi(sizes[0], &rows));
}

absl::StatusOr<SparseFile> ParseSparse(absl::string_view text) {
  const internal::FloatMode mode;
  return internal::SparseParser(text).Parse();
}

}  // namespace narrowmm
