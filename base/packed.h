// Packed weights as bytes, to store in a file and use again without a copy.
//
// Each class of weights has the same two members for this:
//
//   bytes()       All of its contents. They are the same from every CPU, and a
//                 multiple of 64 bytes long.
//   View(bytes)   Weights that refer to those bytes, which must start at a
//                 multiple of 64, stay unchanged and outlive the result. They
//                 may be read-only, and may be followed by other data.
//
// View checks all that a kernel could follow out of bounds: the header, and
// any indices of columns. It does not notice damage to the values.
// docs/formats.md describes the bytes.

#ifndef NARROWMM_BASE_PACKED_H_
#define NARROWMM_BASE_PACKED_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace narrowmm {

// These numbers are part of the format. Later releases may add values.
enum class PackedType : uint32_t {
  kInt4 = 1,
  kBlockInt8 = 2,
  kInt8 = 3,
  kInt16 = 4,
  kFp16 = 5,
  kSparse = 6,
  kBf16 = 7,
  kF32 = 8,
  kFp8 = 9,
};

namespace internal {

// By PackedType, from 1 on: its name, and the versions that its layout has.
inline constexpr struct {
  const char* name;
  uint32_t first_version;
  uint32_t last_version;
} kPackedTypes[] = {
    {"int4", 1, 4}, {"blockwise int8", 1, 4}, {"int8", 1, 2}, {"int16", 1, 1},
    {"fp16", 1, 1}, {"sparse", 1, 4},         {"bf16", 2, 2}, {"f32", 1, 1},
    {"fp8", 1, 1},
};

}  // namespace internal

// Whether `bytes` begins as packed weights do, of any version.
bool LooksLikePacked(absl::string_view bytes);

// Which class's View takes `bytes`. The error says whether they are cut short,
// foreign, misaligned or from a later version.
absl::StatusOr<PackedType> PackedTypeOf(absl::string_view bytes);

}  // namespace narrowmm

#endif  // NARROWMM_BASE_PACKED_H_
