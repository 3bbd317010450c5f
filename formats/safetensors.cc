#include "narrowmm/formats/safetensors.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/json_events.h"
#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/formats/quantized_layer.h"
#include "narrowmm/formats/restated.h"
#include "narrowmm/formats/scales.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm {
namespace {

using internal::kMaxJsonBytes;

constexpr size_t kLengthBytes = 8;

// One file cannot tell whether these are weights or codes.
void GuardFp8(std::vector<Tensor>& tensors) {
  std::shared_ptr<internal::QuantizedLayer> unknown;
  for (Tensor& tensor : tensors) {
    if (tensor.type != internal::kFp8Type) continue;
    if (unknown == nullptr) {
      unknown = std::make_shared<internal::QuantizedLayer>();
      unknown->status = Invalid(
          "an F8_E4M3 tensor may have its scales in other tensors and files; "
          "open the model with ModelFile");
    }
    tensor.layer = unknown;
  }
}

class HeaderReader final : public internal::JsonEvents {
 public:
  explicit HeaderReader(absl::string_view data)
      : JsonEvents("the safetensors header"), data_(data) {}

  absl::StatusOr<std::vector<Tensor>> Parse(absl::string_view header) && {
    NARROWMM_RETURN_IF_ERROR(Read(header));
    for (Tensor& tensor : tensors_) {
      if (const auto found = restated_.find(tensor.name);
          found != restated_.end()) {
        NARROWMM_RETURN_IF_ERROR(internal::Restate(found->second, tensor));
      }
      if (HasPlainValues(tensor)) {
        if (k_by_n_.count(tensor.name) != 0) tensor.order = WeightOrder::kKByN;
        NARROWMM_RETURN_IF_ERROR(internal::CheckDataSize(tensor));
      }
    }
    internal::AttachScales(tensors_);
    GuardFp8(tensors_);
    return std::move(tensors_);
  }

  bool start_object(size_t /*size*/) override {
    return Enter(depth_ < kInEntry);
  }
  bool start_array(size_t /*size*/) override {
    return Enter(depth_ == kInEntry);
  }
  bool end_array() override { return --depth_, true; }
  bool end_object() override {
    return --depth_ != kInHeader || InMetadata() || Check(FinishTensor());
  }

  bool key(std::string& text) override {
    field_ = depth_ == kInHeader ? "" : text;
    if (depth_ == kInHeader) {
      tensor_ = {};
      tensor_.name = text;
      offsets_.clear();
      has_shape_ = false;
    }
    has_shape_ |= field_ == "shape";
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ == kInEntry && InMetadata()) return Check(KeepMetadata(text));
    if (depth_ != kInEntry || field_ != "dtype") return Other();
    tensor_.type = text;
    return true;
  }

  bool number_unsigned(uint64_t number) override {
    constexpr size_t kLongestList = 100;
    if (depth_ != kInList || InMetadata() || !IsList()) return Other();
    std::vector<int64_t>& list = field_ == "shape" ? tensor_.shape : offsets_;
    list.push_back(static_cast<int64_t>(number));
    return list.size() <= kLongestList || Malformed();
  }

 private:
  enum Depth : uint8_t { kInHeader = 1, kInEntry, kInList };

  bool InMetadata() const { return tensor_.name == "__metadata__"; }
  bool IsList() const { return field_ == "shape" || field_ == "data_offsets"; }
  bool Enter(bool allowed) { return ++depth_, allowed || Malformed(); }

  // A value that is passed over, unless it stands where another kind belongs.
  bool Other() override {
    return InMetadata() || (depth_ >= kInEntry && !IsList()) || Malformed();
  }

  bool Malformed() {
    return Check(Invalid("the safetensors entry ", Quoted(tensor_.name),
                         " is malformed"));
  }

  static absl::Status CheckRoom(size_t tensors) {
    if (tensors < internal::kMaxNames) return absl::OkStatus();
    return Invalid("the safetensors file has more than the limit of ",
                   internal::kMaxNames, " tensors");
  }

  absl::Status KeepMetadata(const std::string& value) {
    if (field_ == internal::kModelVersionKey &&
        value != internal::kModelVersion) {
      return Invalid("the packed model is from a later version of the format: ",
                     Quoted(value), ", where this release reads ",
                     internal::kModelVersion);
    }
    if (absl::string_view name = field_;
        absl::ConsumePrefix(&name, internal::kRestatedPrefix)) {
      NARROWMM_RETURN_IF_ERROR(CheckRoom(restated_.size()));
      restated_.emplace(name, value);
    } else if (absl::ConsumePrefix(&name, internal::kOrderPrefix) &&
               value == internal::kKByN) {
      NARROWMM_RETURN_IF_ERROR(CheckRoom(k_by_n_.size()));
      k_by_n_.emplace(name);
    }
    return absl::OkStatus();
  }

  absl::Status FinishTensor() {
    NARROWMM_RETURN_IF_ERROR(CheckRoom(tensors_.size()));
    const std::string name = Quoted(tensor_.name);
    if (tensor_.type.empty() || !has_shape_ || offsets_.size() != 2 ||
        offsets_[0] < 0 || offsets_[0] > offsets_[1]) {
      return Invalid("tensor ", name,
                     " lacks a valid dtype, shape or data_offsets");
    }
    if (!names_.insert(tensor_.name).second) {
      return Invalid("tensor ", name, " is listed twice");
    }
    NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor_.shape));
    if (static_cast<size_t>(offsets_[1]) > data_.size()) {
      return Invalid("the safetensors file is cut short: tensor ", name,
                     " ends at byte ", offsets_[1], " of ", data_.size());
    }
    tensor_.data = data_.substr(offsets_[0], offsets_[1] - offsets_[0]);
    tensors_.push_back(tensor_);
    return absl::OkStatus();
  }

  absl::string_view data_;
  std::vector<Tensor> tensors_;
  std::set<std::string> names_;
  std::map<std::string, std::string> restated_;
  std::set<std::string> k_by_n_;

  int depth_ = 0;
  std::string field_;
  Tensor tensor_;
  std::vector<int64_t> offsets_;
  bool has_shape_ = false;
};

}  // namespace

bool LooksLikeSafetensors(absl::string_view bytes) {
  // Text can have a brace in that place too.
  const absl::string_view length = bytes.substr(0, kLengthBytes);
  if (std::all_of(length.begin(), length.end(), [](char c) {
        return absl::ascii_isprint(c) || absl::ascii_isspace(c);
      })) {
    return false;
  }
  return absl::StartsWith(absl::StripLeadingAsciiWhitespace(absl::ClippedSubstr(
                              bytes, kLengthBytes, kMaxJsonBytes)),
                          "{");
}

absl::StatusOr<std::vector<Tensor>> ParseSafetensors(absl::string_view bytes) {
  if (!LooksLikeSafetensors(bytes)) return Invalid("not a safetensors file");
  const auto length = internal::LoadUnaligned<uint64_t>(&bytes.front());
  bytes.remove_prefix(kLengthBytes);
  if (length > kMaxJsonBytes) {
    return Invalid("the safetensors header claims ", length,
                   " bytes; the limit is ", kMaxJsonBytes);
  }
  if (length > bytes.size()) {
    return Invalid("the safetensors file is cut short in its header");
  }
  return internal::CatchOutOfMemory([&] {
    return HeaderReader(bytes.substr(length)).Parse(bytes.substr(0, length));
  });
}

}  // namespace narrowmm
