#include "narrowmm/formats/model_writer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/restated.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "nlohmann/json.hpp"

namespace narrowmm::internal {
namespace {

constexpr uint64_t kLengthBytes = 8;

bool SafetensorsHas(const std::string& type) {
  constexpr const char* kTypes[] = {
      "BF16",    "BOOL",    "C64",     "F16",     "F32",     "F4",  "F64",
      "F6_E2M3", "F6_E3M2", "F8_E4M3", "F8_E5M2", "F8_E8M0", "I16", "I32",
      "I64",     "I8",      "U16",     "U32",     "U64",     "U8"};
  return std::count(std::begin(kTypes), std::end(kTypes), type) != 0;
}

// Bytes that are not UTF-8 come out as `handler` says.
std::string Json(const std::string& text,
                 nlohmann::json::error_handler_t handler =
                     nlohmann::json::error_handler_t::replace) {
  return nlohmann::json(text).dump(-1, ' ', false, handler);
}

absl::Status CheckStorable(const Tensor& tensor) {
  const std::string name = Quoted(tensor.name);
  if (tensor.name == "__metadata__" ||
      Json(tensor.name) !=
          Json(tensor.name, nlohmann::json::error_handler_t::ignore)) {
    return Invalid("a safetensors file cannot have the name ", name);
  }
  if (tensor.column_major && tensor.rows() > 1 && tensor.cols() > 1) {
    return Invalid("tensor ", name,
                   " is in Fortran order, and so cannot be kept as it is");
  }
  if (tensor.type != kPackedType && tensor.data.empty() &&
      tensor.rows() * tensor.cols() != 0) {
    return Invalid("the file is cut short before tensor ", name);
  }
  return CheckDataSize(tensor);
}

// safetensors allows no gaps. In descending order of this, every tensor starts
// at a multiple of its own.
uint64_t Alignment(const Tensor& tensor) {
  return std::gcd<uint64_t>(tensor.data.size(), kCacheLine);
}

}  // namespace

absl::Status ModelWriter::Start(const std::string& path,
                                std::vector<Tensor> tensors) {
  tensors_ = std::move(tensors);
  for (const Tensor& tensor : tensors_) {
    NARROWMM_RETURN_IF_ERROR(CheckStorable(tensor));
  }
  order_.resize(tensors_.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::stable_sort(order_.begin(), order_.end(), [&](size_t a, size_t b) {
    return Alignment(tensors_[a]) > Alignment(tensors_[b]);
  });

  // The sizes of packed weights depend on their values, so the header is
  // written last, into room for the longest numbers.
  constexpr uint64_t kFar = uint64_t{1} << 48;
  offsets_.assign(tensors_.size(), {kFar, 2 * kFar});
  data_start_ =
      RoundUp(static_cast<int64_t>(kLengthBytes + Header().size()), kCacheLine);
  if (data_start_ > kMaxJsonBytes) {
    return Invalid("the header would pass the limit of ", kMaxJsonBytes,
                   " bytes");
  }
  return draft_.Start(path);
}

absl::Status ModelWriter::Add(absl::Span<const absl::string_view> pieces) {
  size_t longest = 0;
  for (const absl::string_view piece : pieces) {
    longest = std::max(longest, piece.size());
  }
  const uint64_t start = data_bytes_;
  for (const absl::string_view piece : pieces) {
    NARROWMM_RETURN_IF_ERROR(draft_.Write(size(), piece));
    data_bytes_ += longest;
  }
  offsets_[order_[added_++]] = {start, data_bytes_};
  return absl::OkStatus();
}

absl::Status ModelWriter::Finish() {
  const uint64_t length = data_start_ - kLengthBytes;
  std::string header = Header();
  header.resize(length, ' ');
  NARROWMM_RETURN_IF_ERROR(
      draft_.Write(0, {reinterpret_cast<const char*>(&length), kLengthBytes}));
  NARROWMM_RETURN_IF_ERROR(draft_.Write(kLengthBytes, header));
  return draft_.Finish(size());
}

// As text, since a JSON object that keeps its order takes quadratic time.
std::string ModelWriter::Header() const {
  std::string metadata =
      absl::StrCat(Json(kModelVersionKey), ":", Json(kModelVersion));
  std::string entries;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& tensor = tensors_[i];
    const auto [begin, end] = offsets_[i];
    const bool as_bytes = !SafetensorsHas(tensor.type);
    if (as_bytes) {
      absl::StrAppend(&metadata, ",", Json(kRestatedPrefix + tensor.name), ":",
                      Json(Restatement(tensor)));
    }
    if (tensor.order == WeightOrder::kKByN) {
      absl::StrAppend(&metadata, ",", Json(kOrderPrefix + tensor.name), ":",
                      Json(kKByN));
    }
    absl::StrAppend(
        &entries, ",", Json(tensor.name), R"(:{"dtype":")",
        as_bytes ? "U8" : tensor.type, R"(","shape":[)",
        as_bytes ? absl::StrCat(end - begin) : absl::StrJoin(tensor.shape, ","),
        R"(],"data_offsets":[)", begin, ",", end, "]}");
  }
  return absl::StrCat(R"({"__metadata__":{)", metadata, "}", entries, "}");
}

}  // namespace narrowmm::internal
