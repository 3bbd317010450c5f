#ifndef NARROWMM_BASE_ELEMENT_TYPE_H_
#define NARROWMM_BASE_ELEMENT_TYPE_H_

#include <cstdint>

#include "narrowmm/base/float16.h"

namespace narrowmm {

// These numbers are part of the packed format. Later releases may add values.
enum class ElementType : uint8_t { kF32, kFp16, kBf16, kInt8, kUint8 };

constexpr int64_t ElementBytes(ElementType type) {
  return type == ElementType::kF32 ? 4 : type <= ElementType::kBf16 ? 2 : 1;
}

namespace internal {

constexpr int kElementTypes = 5;

constexpr ElementType TypeOfElement(const float*) { return ElementType::kF32; }
constexpr ElementType TypeOfElement(const Float16*) {
  return ElementType::kFp16;
}
constexpr ElementType TypeOfElement(const BFloat16*) {
  return ElementType::kBf16;
}
constexpr ElementType TypeOfElement(const int8_t*) {
  return ElementType::kInt8;
}
constexpr ElementType TypeOfElement(const uint8_t*) {
  return ElementType::kUint8;
}

template <typename T>
constexpr ElementType kElementTypeOf = TypeOfElement(static_cast<T*>(nullptr));

}  // namespace internal
}  // namespace narrowmm

#endif  // NARROWMM_BASE_ELEMENT_TYPE_H_
