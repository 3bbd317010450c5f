#include "narrowmm/formats/gguf.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/formats/scales.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm {
namespace {

constexpr size_t kMaxNameBytes = 65535;

enum ValueType : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64
};

// Past the end it gives zeros and remembers, so a caller checks once an item.
class Cursor {
 public:
  explicit Cursor(absl::string_view bytes) : rest_(bytes) {}

  absl::string_view Take(uint64_t count, size_t each = 1) {
    cut_short_ |= count > rest_.size() / each;
    const absl::string_view taken =
        rest_.substr(0, cut_short_ ? 0 : count * each);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename T>
  T Read() {
    const absl::string_view bytes = Take(sizeof(T));
    return cut_short_ ? 0 : internal::LoadUnaligned<T>(bytes.data());
  }

  absl::string_view String() { return Take(Read<uint64_t>()); }

  absl::Status Skip(uint32_t type, uint64_t count, int depth = 0) {
    constexpr int kDeepest = 8;
    constexpr size_t kLeastBytes[] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};
    if (type > kF64) {
      return Invalid("the GGUF header has a value of unknown type ", type);
    }
    if (depth > kDeepest) {
      return Invalid("the GGUF header nests arrays more than ", kDeepest,
                     " deep");
    }
    if ((type != kString && type != kArray) ||
        count > rest_.size() / kLeastBytes[type]) {
      Take(count, kLeastBytes[type]);
      return status();
    }
    for (; count > 0 && !cut_short_; --count) {
      if (type == kString) {
        String();
        continue;
      }
      const auto element_type = Read<uint32_t>();
      NARROWMM_RETURN_IF_ERROR(Skip(element_type, Read<uint64_t>(), depth + 1));
    }
    return status();
  }

  absl::string_view rest() const { return rest_; }
  absl::Status status() const {
    return cut_short_ ? Invalid("the GGUF file is cut short in its header")
                      : absl::OkStatus();
  }

 private:
  absl::string_view rest_;
  bool cut_short_ = false;
};

absl::StatusOr<absl::string_view> ReadName(Cursor& cursor) {
  const absl::string_view name = cursor.String();
  NARROWMM_RETURN_IF_ERROR(cursor.status());
  if (name.size() <= kMaxNameBytes) return name;
  return Invalid("the GGUF header has a name of ", name.size(),
                 " bytes; the limit is ", kMaxNameBytes);
}

// Returns the offset of the tensor's data.
absl::StatusOr<uint64_t> ReadTensor(Cursor& cursor, Tensor& tensor) {
  NARROWMM_ASSIGN_OR_RETURN(tensor.name, ReadName(cursor));
  const auto rank = cursor.Read<uint32_t>();
  if (rank > internal::kMaxRank) {
    return Invalid("tensor ", Quoted(tensor.name), " has ", rank,
                   " dimensions; the limit is ", internal::kMaxRank);
  }
  tensor.shape.resize(rank);
  std::generate(tensor.shape.rbegin(), tensor.shape.rend(),
                [&] { return cursor.Read<int64_t>(); });
  const auto id = cursor.Read<uint32_t>();
  const internal::TensorType& type = internal::TypeWithId(id);
  tensor.type =
      type.name != nullptr ? type.name : absl::StrCat("GGUF type ", id);
  // Under another name, nothing will take it for what it claims to be.
  const int64_t row = tensor.shape.empty() ? 1 : tensor.shape.back();
  if (type.block_values != 0 && row % type.block_values != 0) {
    tensor.type += " in partial blocks";
  }
  const auto offset = cursor.Read<uint64_t>();
  NARROWMM_RETURN_IF_ERROR(cursor.status());
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  return offset;
}

absl::Status AttachData(Tensor& tensor, uint64_t offset,
                        absl::string_view data) {
  const internal::TensorType& type = internal::TypeNamed(tensor.type);
  if (type.decode == nullptr && !type.has_codec) return absl::OkStatus();
  const uint64_t size = type.BytesOf(tensor.rows() * tensor.cols());
  if (offset > data.size() || size > data.size() - offset) {
    return Invalid("the GGUF file is cut short in tensor ",
                   Quoted(tensor.name));
  }
  tensor.data = data.substr(offset, size);
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Alignment(const Gguf& gguf) {
  const absl::StatusOr<double> stated = gguf.Number("general.alignment");
  if (absl::IsNotFound(stated.status())) return 32;
  NARROWMM_RETURN_IF_ERROR(stated.status());
  for (uint64_t alignment = 1; alignment <= UINT32_MAX; alignment *= 2) {
    if (static_cast<double>(alignment) == *stated) return alignment;
  }
  return Invalid("the GGUF alignment of ", *stated, " is not a power of two");
}

}  // namespace

bool LooksLikeGguf(absl::string_view bytes) {
  return absl::StartsWith(bytes, "GGUF");
}

absl::StatusOr<Gguf> Gguf::Parse(absl::string_view bytes) {
  return internal::CatchOutOfMemory([&] { return ParseOrThrow(bytes); });
}

absl::StatusOr<Gguf> Gguf::ParseOrThrow(absl::string_view bytes) {
  if (!LooksLikeGguf(bytes)) return Invalid("not a GGUF file");
  Cursor cursor(bytes.substr(4));
  const auto version = cursor.Read<uint32_t>();
  const auto tensor_count = cursor.Read<uint64_t>();
  const auto key_count = cursor.Read<uint64_t>();
  NARROWMM_RETURN_IF_ERROR(cursor.status());
  if (__builtin_bswap32(version) == 3) {
    return Invalid("the GGUF file is big-endian");
  }
  if (version != 2 && version != 3) {
    return Invalid("GGUF version ", version, " is not read, only 2 and 3");
  }
  if (std::max(tensor_count, key_count) > internal::kMaxNames) {
    return Invalid("the GGUF file claims ", tensor_count, " tensors and ",
                   key_count, " keys; the limit for each is ",
                   internal::kMaxNames);
  }

  Gguf gguf;
  for (uint64_t i = 0; i < key_count; ++i) {
    NARROWMM_ASSIGN_OR_RETURN(const absl::string_view key, ReadName(cursor));
    if (!gguf.values_.emplace(key, cursor.rest()).second) {
      return Invalid("the GGUF key ", Quoted(key), " is listed twice");
    }
    NARROWMM_RETURN_IF_ERROR(cursor.Skip(cursor.Read<uint32_t>(), 1));
  }

  std::set<std::string> names;
  for (uint64_t i = 0; i < tensor_count; ++i) {
    Tensor& tensor = gguf.tensors_.emplace_back();
    NARROWMM_ASSIGN_OR_RETURN(gguf.offsets_.emplace_back(),
                              ReadTensor(cursor, tensor));
    if (!names.insert(tensor.name).second) {
      return Invalid("tensor ", Quoted(tensor.name), " is listed twice");
    }
  }

  NARROWMM_ASSIGN_OR_RETURN(const uint64_t alignment, Alignment(gguf));
  const size_t start =
      internal::RoundUp(bytes.size() - cursor.rest().size(), alignment);
  gguf.data_ = absl::ClippedSubstr(bytes, start);
  for (uint64_t i = 0; i < tensor_count; ++i) {
    NARROWMM_RETURN_IF_ERROR(
        AttachData(gguf.tensors_[i], gguf.offsets_[i], gguf.data_));
  }
  internal::AttachScales(gguf.tensors_);
  return gguf;
}

std::vector<Tensor> Gguf::TensorsWithData() const {
  std::vector<uint64_t> starts = offsets_;
  std::sort(starts.begin(), starts.end());
  std::vector<Tensor> all = tensors_;
  for (size_t i = 0; i < all.size(); ++i) {
    const internal::TensorType& type = internal::TypeNamed(all[i].type);
    const auto next =
        std::upper_bound(starts.begin(), starts.end(), offsets_[i]);
    const uint64_t room =
        next == starts.end() ? data_.size() : *next - offsets_[i];
    all[i].data = absl::ClippedSubstr(
        data_, offsets_[i],
        type.block_values == 0 ? room
                               : type.BytesOf(all[i].rows() * all[i].cols()));
  }
  return all;
}

absl::StatusOr<const Tensor*> Gguf::Find(absl::string_view name) const {
  for (const Tensor& tensor : tensors_) {
    if (tensor.name == name) return &tensor;
  }
  return absl::NotFoundError(absl::StrCat("there is no tensor ", Quoted(name)));
}

std::vector<absl::string_view> Gguf::Keys() const {
  std::vector<absl::string_view> keys;
  keys.reserve(values_.size());
  for (const auto& [key, value] : values_) keys.push_back(key);
  return keys;
}

absl::StatusOr<absl::string_view> Gguf::Value(absl::string_view key) const {
  const auto found = values_.find(key);
  if (found != values_.end()) return found->second;
  return absl::NotFoundError(
      absl::StrCat("there is no GGUF key ", Quoted(key)));
}

absl::StatusOr<double> Gguf::Number(absl::string_view key) const {
  const internal::FloatMode mode;
  NARROWMM_ASSIGN_OR_RETURN(const absl::string_view value, Value(key));
  Cursor cursor(value);
  switch (cursor.Read<uint32_t>()) {
    case kU8:
    case kBool:
      return cursor.Read<uint8_t>();
    case kI8:
      return cursor.Read<int8_t>();
    case kU16:
      return cursor.Read<uint16_t>();
    case kI16:
      return cursor.Read<int16_t>();
    case kU32:
      return cursor.Read<uint32_t>();
    case kI32:
      return cursor.Read<int32_t>();
    case kU64:
      return cursor.Read<uint64_t>();
    case kI64:
      return cursor.Read<int64_t>();
    case kF32:
      return cursor.Read<float>();
    case kF64:
      return cursor.Read<double>();
    default:
      return Invalid("the GGUF key ", Quoted(key), " is not a number");
  }
}

absl::StatusOr<absl::string_view> Gguf::String(absl::string_view key) const {
  NARROWMM_ASSIGN_OR_RETURN(const absl::string_view value, Value(key));
  Cursor cursor(value);
  if (cursor.Read<uint32_t>() == kString) return cursor.String();
  return Invalid("the GGUF key ", Quoted(key), " is not a string");
}

absl::StatusOr<std::vector<absl::string_view>> Gguf::Strings(
    absl::string_view key) const {
  NARROWMM_ASSIGN_OR_RETURN(const absl::string_view value, Value(key));
  Cursor cursor(value);
  if (cursor.Read<uint32_t>() != kArray || cursor.Read<uint32_t>() != kString) {
    return Invalid("the GGUF key ", Quoted(key), " is not an array of strings");
  }
  constexpr uint64_t kMaxStrings = 1 << 24;
  const auto count = cursor.Read<uint64_t>();
  if (count > kMaxStrings) {
    return Invalid("the GGUF key ", Quoted(key), " has more than 2^24 strings");
  }
  return internal::CatchOutOfMemory([&] {
    std::vector<absl::string_view> strings(count);
    std::generate(strings.begin(), strings.end(),
                  [&] { return cursor.String(); });
    return absl::StatusOr<decltype(strings)>(std::move(strings));
  });
}

}  // namespace narrowmm
