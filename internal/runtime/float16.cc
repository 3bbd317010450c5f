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

// Rounds value / 2^shift to nearest, ties to even.
uint32_t ShiftedAndRounded(uint32_t value, uint32_t shift) {
  const uint32_t odd = (value >> shift) & 1;
  return (value + (1u << (shift - 1)) - 1 + odd) >> shift;
}

// In integers, so that the floating-point mode has no say.
uint32_t NarrowedMagnitude(uint32_t bits) {
  const auto bits_of = [](float x) { return absl::bit_cast<uint32_t>(x); };
  if (bits > bits_of(INFINITY)) return kQuietNan;
  if (bits >= bits_of(65520.0f)) return kInfinity;
  if (bits >= bits_of(0x1p-14f)) {
    return ShiftedAndRounded(bits - kBiasDifference, kDroppedBits);
  }
  if (bits < bits_of(0x1p-25f)) return 0;
  // A subnormal counts in units of 2^-24.
  const uint32_t significand = (bits & 0x7FFFFF) | 0x800000;
  return ShiftedAndRounded(significand, 126 - (bits >> 23));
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
  const auto bits = absl::bit_cast<uint32_t>(value);
  return {static_cast<uint16_t>(((bits >> 16) & kSign) |
                                NarrowedMagnitude(bits & 0x7FFFFFFF))};
}

BFloat16 ToBFloat16(float value) {
  const auto bits = absl::bit_cast<uint32_t>(value);
  const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
  return {static_cast<uint16_t>(is_nan ? bits >> 16 | 0x40
                                       : ShiftedAndRounded(bits, 16))};
}

}  // namespace narrowmm
