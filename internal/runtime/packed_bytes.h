#ifndef NARROWMM_INTERNAL_RUNTIME_PACKED_BYTES_H_
#define NARROWMM_INTERNAL_RUNTIME_PACKED_BYTES_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/base/packed.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// What a header says of the weights after it.
struct PackedShape {
  int64_t rows;
  int64_t cols;
  int64_t details[3];  // Each type's own; zero where unused.
};

// What dense weights say of their use, whatever their layout. Any but the
// defaults make the header one of version 3.
struct Modifiers {
  float scale = 1;  // Multiplies every weight.
  // Blockwise weights leave an f32 x as it is, unless a call says otherwise.
  bool f32_activations = false;
};

// A layout keeps the version that brought it, so that old releases read all
// that they can.
struct PackedKind {
  PackedType type;
  uint32_t version = 1;
  Modifiers modifiers = {};
};

constexpr bool HasBlocks(const PackedKind& kind) {
  return kind.type == PackedType::kInt4 || kind.type == PackedType::kBlockInt8;
}

constexpr int64_t kPackedHeaderBytes = kCacheLine;

void WritePackedHeader(PackedKind kind, const PackedShape& shape,
                       int64_t payload_bytes, std::byte* to);

absl::StatusOr<PackedKind> PackedKindOf(absl::string_view bytes);

// Changes the header of dense weights.
absl::Status SetModifiers(Modifiers modifiers, Buffer& packed);

// The error for a header whose fields cannot be.
absl::Status Damaged(absl::string_view what);

// A header and a payload, owned or the caller's. Both start on a cache line.
class PackedBytes {
 public:
  // The payload is zero-filled, so that its padding is the same on every run.
  static absl::StatusOr<PackedBytes> Allocate(PackedKind kind,
                                              const PackedShape& shape,
                                              int64_t payload_bytes);

  // Checks the header, and that the rows and columns are within limits.
  static absl::StatusOr<PackedBytes> View(absl::string_view bytes,
                                          PackedType type);

  PackedBytes() = default;
  // Both leave no bytes and a shape of zeros behind.
  PackedBytes(PackedBytes&& other) noexcept { *this = std::move(other); }
  PackedBytes& operator=(PackedBytes&& other) noexcept;

  // Fails unless the payload is what Allocate makes for this many bytes.
  absl::Status CheckPayloadBytes(int64_t expected) const;

  // Its version is the layout's.
  const PackedKind& kind() const { return kind_; }
  const PackedShape& shape() const { return shape_; }
  absl::string_view bytes() const { return bytes_; }
  const std::byte* payload() const { return payload_; }
  // Only for what Allocate made.
  std::byte* mutable_payload();

 private:
  Buffer buffer_;
  absl::string_view bytes_;
  const std::byte* payload_ = nullptr;
  PackedShape shape_ = {};
  PackedKind kind_ = {PackedType::kInt4};
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_RUNTIME_PACKED_BYTES_H_
