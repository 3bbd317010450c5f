#include "narrowmm/python/core/casters.h"

#include <cstddef>
#include <cstdint>
#include <optional>

namespace narrowmm::python {
namespace {

// Empty unless it has that many dimensions, and the last one has no gaps.
std::optional<Array> RowsOf(nb::handle object, size_t dimensions) {
  Array array;
  if (!nb::try_cast(object, array, /*convert=*/false) ||
      array.ndim() != dimensions || TypeOf(array) == 0) {
    return std::nullopt;
  }
  for (size_t i = 0; i < dimensions && array.size() != 0; ++i) {
    const bool fits =
        i + 1 == dimensions ? array.stride(i) == 1 : array.stride(i) > 0;
    if (!fits && array.shape(i) > 1) return std::nullopt;
  }
  return array;
}

// numpy gives any stride to an axis that is never stepped along.
int64_t StrideOf(const Array& array, size_t axis, int64_t usual) {
  return array.shape(axis) > 1 && array.size() != 0 ? array.stride(axis)
                                                    : usual;
}

}  // namespace

narrowmm_type TypeOf(const Array& array) {
  constexpr nb::dlpack::dtype kHalf = {
      static_cast<uint8_t>(nb::dlpack::dtype_code::Float), 16, 1};
  constexpr std::pair<nb::dlpack::dtype, narrowmm_type> kTypes[] = {
      {nb::dtype<float>(), NARROWMM_F32},
      {kHalf, NARROWMM_F16},
      {nb::dtype<uint16_t>(), NARROWMM_BF16},
      {nb::dtype<int8_t>(), NARROWMM_I8},
      {nb::dtype<uint8_t>(), NARROWMM_U8},
      {nb::dtype<int16_t>(), NARROWMM_I16},
      {nb::dtype<int32_t>(), NARROWMM_I32},
      {nb::dtype<int64_t>(), NARROWMM_I64}};
  for (const auto& [dtype, type] : kTypes) {
    if (array.dtype() == dtype) return type;
  }
  return 0;
}

std::optional<narrowmm_matrix> MatrixOf(nb::handle object) {
  if (object.is_none()) return narrowmm_matrix{};
  const std::optional<Array> array = RowsOf(object, 2);
  if (!array.has_value()) return std::nullopt;
  return narrowmm_matrix{array->data(), TypeOf(*array), array->shape_ptr()[0],
                         array->shape_ptr()[1], StrideOf(*array, 0, 0)};
}

std::optional<narrowmm_kv_rows> KvRowsOf(nb::handle object) {
  const std::optional<Array> array = RowsOf(object, 3);
  if (!array.has_value()) return std::nullopt;
  const auto bytes = static_cast<int64_t>(array->itemsize());
  return narrowmm_kv_rows{array->data(),
                          TypeOf(*array),
                          array->shape_ptr()[2],
                          StrideOf(*array, 0, 0) * bytes,
                          StrideOf(*array, 1, 0) * bytes,
                          /*page_stride=*/0,
                          /*transposed=*/0};
}

}  // namespace narrowmm::python
