#include "narrowmm/base/float16.h"

#include <cmath>
#include <cstdint>

#include "absl/base/casts.h"

namespace narrowmm {
namespace {

constexpr uint32_t kSign = 0x8000;
constexpr uint32_t kInfinity = 0x7C00;
constexpr uint32_t kQuietNan = 0x7E00;
constexpr uint32_t kSmallestNormal = 0x0400;
constexpr int kDroppedBits = 23 - 10;
constexpr uint32_t kBiasDifference = uint32_t{127 - 15} << 23;

uint32_t MagnitudeBits(float magnitude) {
  if (std::isnan(magnitude)) return kQuietNan;
  if (magnitude >= 65520.0f) return kInfinity;
  if (magnitude < 0x1p-14f) {
    return static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24f));
  }
  const uint32_t bits = absl::bit_cast<uint32_t>(magnitude) - kBiasDifference;
  const uint32_t odd = (bits >> kDroppedBits) & 1;
  return (bits + (1u << (kDroppedBits - 1)) - 1 + odd) >> kDroppedBits;
}

}  // namespace

float ToFloat(Float16 value) {
  const uint32_t magnitude = value.bits & ~kSign;
  uint32_t bits = (magnitude << kDroppedBits) + kBiasDifference;
  if (magnitude >= kInfinity) {
    bits += kBiasDifference;
  } else if (magnitude < kSmallestNormal) {
    bits = absl::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
  }
  return absl::bit_cast<float>(bits | (value.bits & kSign) << 16);
}

float ToFloat(BFloat16 value) {
  return absl::bit_cast<float>(uint32_t{value.bits} << 16);
}

Float16 ToFloat16(float value) {
  const uint32_t sign = (absl::bit_cast<uint32_t>(value) >> 16) & kSign;
  return {static_cast<uint16_t>(sign | MagnitudeBits(std::fabs(value)))};
}

}  // namespace narrowmm
