#include "narrowmm/formats/safetensors.h"

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/status.h"
#include "nlohmann/json.hpp"

namespace narrowmm {
namespace {

using internal::Invalid;
using internal::Quoted;

constexpr size_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;

// Takes the JSON as events, because a tree of a hostile header could need fifty
// times its size. The methods' names are the library's.
class HeaderReader final : public nlohmann::json::json_sax_t {
 public:
  explicit HeaderReader(absl::string_view data) : data_(data) {}

  absl::StatusOr<std::vector<Tensor>> Result() && {
    if (!status_.ok()) return status_;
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
    if (--depth_ == kInHeader && !InMetadata()) status_ = FinishTensor();
    return status_.ok();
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

  bool null() override { return Other(); }
  bool boolean(bool /*value*/) override { return Other(); }
  bool number_integer(int64_t /*number*/) override { return Other(); }
  bool number_float(double /*number*/, const std::string& /*text*/) override {
    return Other();
  }
  bool binary(binary_t& /*bytes*/) override { return Other(); }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    status_ = Invalid("the safetensors header is not valid JSON at its byte ",
                      position);
    return false;
  }

 private:
  enum Depth : uint8_t { kInHeader = 1, kInEntry, kInList };

  bool InMetadata() const { return tensor_.name == "__metadata__"; }
  bool IsList() const { return field_ == "shape" || field_ == "data_offsets"; }
  bool Enter(bool allowed) { return ++depth_, allowed || Malformed(); }

  // A value that is passed over, unless it stands where another kind belongs.
  bool Other() {
    return InMetadata() || (depth_ >= kInEntry && !IsList()) || Malformed();
  }

  bool Malformed() {
    status_ = Invalid("the safetensors entry ", Quoted(tensor_.name),
                      " is malformed");
    return false;
  }

  absl::Status FinishTensor() {
    if (tensors_.size() == internal::kMaxNames) {
      return Invalid("the safetensors file has more than the limit of ",
                     internal::kMaxNames, " tensors");
    }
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
    const size_t needed = internal::TypeNamed(tensor_.type)
                              .BytesOf(tensor_.rows() * tensor_.cols());
    if (IsFloatingPoint(tensor_) && tensor_.data.size() != needed) {
      return Invalid("tensor ", name, " has ", tensor_.data.size(),
                     " bytes but its shape needs ", needed);
    }
    tensors_.push_back(tensor_);
    return absl::OkStatus();
  }

  absl::string_view data_;
  absl::Status status_;
  std::vector<Tensor> tensors_;
  std::set<std::string> names_;

  int depth_ = 0;
  std::string field_;
  Tensor tensor_;
  std::vector<int64_t> offsets_;
  bool has_shape_ = false;
};

}  // namespace

bool LooksLikeSafetensors(absl::string_view bytes) {
  return bytes.size() > kLengthBytes && bytes[kLengthBytes] == '{';
}

absl::StatusOr<std::vector<Tensor>> ParseSafetensors(absl::string_view bytes) {
  if (!LooksLikeSafetensors(bytes)) return Invalid("not a safetensors file");
  const auto length = internal::LoadUnaligned<uint64_t>(&bytes.front());
  bytes.remove_prefix(kLengthBytes);
  if (length > kMaxHeaderBytes) {
    return Invalid("the safetensors header claims ", length,
                   " bytes; the limit is ", kMaxHeaderBytes);
  }
  if (length > bytes.size()) {
    return Invalid("the safetensors file is cut short in its header");
  }
  return internal::CatchOutOfMemory([&] {
    HeaderReader reader(bytes.substr(length));
    nlohmann::json::sax_parse(bytes.begin(), bytes.begin() + length, &reader);
    return std::move(reader).Result();
  });
}

}  // namespace narrowmm
