#include "narrowmm/formats/npy.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"

namespace narrowmm {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 65535;

// What lies between `before` and the next of the characters in `after`.
absl::StatusOr<absl::string_view> Field(absl::string_view header,
                                        absl::string_view before,
                                        absl::string_view after) {
  const size_t start = header.find(before);
  if (start != absl::string_view::npos) {
    header.remove_prefix(start + before.size());
    const size_t end = header.find_first_of(after);
    if (end != absl::string_view::npos) return header.substr(0, end);
  }
  return Invalid("the npy header has no plain ",
                 before.substr(0, before.find(':')));
}

// The header is a Python dictionary.
absl::StatusOr<Tensor> ParseHeader(absl::string_view text) {
  const std::string header =
      absl::StrReplaceAll(text, {{" ", ""}, {"\"", "'"}});
  NARROWMM_ASSIGN_OR_RETURN(const auto type, Field(header, "'descr':'", "'"));
  NARROWMM_ASSIGN_OR_RETURN(const auto order,
                            Field(header, "'fortran_order':", ",}"));
  NARROWMM_ASSIGN_OR_RETURN(const auto shape, Field(header, "'shape':(", ")"));

  Tensor tensor;
  tensor.type = type;
  if (type == "<f2") tensor.type = "F16";
  if (type == "<f4") tensor.type = "F32";
  if (type == "<f8") tensor.type = "F64";
  if (!HasPlainValues(tensor) || absl::ascii_isalpha(type[0])) {
    return Invalid("the npy type is ", Quoted(type),
                   ", not float16, float32, float64, an integer or bool");
  }
  if (!absl::SimpleAtob(order, &tensor.column_major)) {
    return Invalid("the npy header has the order ", Quoted(order));
  }
  for (const absl::string_view size :
       absl::StrSplit(shape, ',', absl::SkipEmpty())) {
    // Python 2 wrote long integers with a suffix.
    if (!absl::SimpleAtoi(absl::StripSuffix(size, "L"),
                          &tensor.shape.emplace_back())) {
      return Invalid("the npy header has the dimension ", Quoted(size));
    }
  }
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  return tensor;
}

}  // namespace

bool LooksLikeNpy(absl::string_view bytes) {
  return absl::StartsWith(bytes, kMagic);
}

absl::StatusOr<Tensor> ParseNpy(absl::string_view bytes) {
  if (!absl::ConsumePrefix(&bytes, kMagic)) return Invalid("not an npy file");
  if (bytes.size() < 6) {
    return Invalid("the npy file is cut short in its header");
  }
  const int version = static_cast<uint8_t>(bytes[0]);
  if (version < 1 || version > 3) {
    return Invalid("npy version ", version, " is not known");
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 2, length_bytes);
  bytes.remove_prefix(2 + length_bytes);
  if (length > bytes.size()) {
    return Invalid("the npy file is cut short in its header");
  }
  if (length > kMaxHeaderBytes) {
    return Invalid("the npy header has ", length, " bytes; the limit is ",
                   kMaxHeaderBytes);
  }

  NARROWMM_ASSIGN_OR_RETURN(Tensor tensor,
                            ParseHeader(bytes.substr(0, length)));
  tensor.data = bytes.substr(length);
  const size_t needed =
      internal::TypeNamed(tensor.type).BytesOf(tensor.rows() * tensor.cols());
  if (tensor.data.size() < needed) {
    return Invalid("the npy file is cut short: it has ", tensor.data.size(),
                   " of ", needed, " bytes of data");
  }
  tensor.data = tensor.data.substr(0, needed);
  return tensor;
}

std::string NpyHeader(absl::Span<const int64_t> shape) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kPreambleBytes = 10;
  std::string text = absl::StrCat(
      "{'descr': '<f4', 'fortran_order': False, 'shape': (",
      absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "", "), }");
  text.append(kAlignment - 1 - (kPreambleBytes + text.size()) % kAlignment,
              ' ');
  text += '\n';
  const std::string version_and_length = {1, 0,
                                          static_cast<char>(text.size() % 256),
                                          static_cast<char>(text.size() / 256)};
  return absl::StrCat(kMagic, version_and_length, text);
}

}  // namespace narrowmm
