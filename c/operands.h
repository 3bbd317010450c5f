// The C interface's matrices and quantizations, as the C++ interface's.

#ifndef NARROWMM_C_OPERANDS_H_
#define NARROWMM_C_OPERANDS_H_

#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/typed_view.h"
#include "narrowmm/c/boundary.h"
#include "narrowmm/c/narrowmm.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/quantization.h"

namespace narrowmm::c {

template <typename T>
constexpr narrowmm_type TypeOf() {
  using Element = std::remove_const_t<T>;
  if (std::is_same_v<Element, float>) return NARROWMM_F32;
  if (std::is_same_v<Element, Float16>) return NARROWMM_F16;
  if (std::is_same_v<Element, BFloat16>) return NARROWMM_BF16;
  if (std::is_same_v<Element, int8_t>) return NARROWMM_I8;
  if (std::is_same_v<Element, uint8_t>) return NARROWMM_U8;
  if (std::is_same_v<Element, int16_t>) return NARROWMM_I16;
  return std::is_same_v<Element, int32_t> ? NARROWMM_I32 : NARROWMM_I64;
}

absl::Status WrongType(const char* name, narrowmm_type type,
                       std::initializer_list<narrowmm_type> wanted);

inline bool IsLeftOut(const narrowmm_matrix& matrix) {
  return matrix.type == 0 && matrix.data == nullptr && matrix.rows == 0 &&
         matrix.cols == 0;
}

// Calls use(view) for whichever of the types the matrix has. The C++ function
// checks the rest.
template <typename T, typename... Others, typename Use>
auto WithView(const char* name, const narrowmm_matrix& matrix, const Use& use) {
  using Result = decltype(use(MatrixView<T>()));
  if (IsLeftOut(matrix)) return use(MatrixView<T>());
  const auto try_each = [&](const auto& self, auto* first,
                            auto*... rest) -> Result {
    using Element = std::remove_pointer_t<decltype(first)>;
    if (matrix.type == TypeOf<Element>()) {
      return use(MatrixView<Element>(
          static_cast<Element*>(const_cast<void*>(matrix.data)), matrix.rows,
          matrix.cols, matrix.stride != 0 ? matrix.stride : matrix.cols));
    }
    if constexpr (sizeof...(rest) > 0) return self(self, rest...);
    return WrongType(name, matrix.type, {TypeOf<T>(), TypeOf<Others>()...});
  };
  return try_each(try_each, static_cast<T*>(nullptr),
                  static_cast<Others*>(nullptr)...);
}

template <typename T>
absl::StatusOr<MatrixView<T>> ViewOf(const char* name,
                                     const narrowmm_matrix& matrix) {
  return WithView<T>(name, matrix, [](auto view) {
    return absl::StatusOr<decltype(view)>(view);
  });
}

// All the elements of a matrix that has no gaps.
template <typename T>
absl::StatusOr<absl::Span<T>> ElementsOf(const char* name,
                                         const narrowmm_matrix& matrix) {
  NARROWMM_ASSIGN_OR_RETURN(const MatrixView<T> view, ViewOf<T>(name, matrix));
  NARROWMM_RETURN_IF_ERROR(internal::CheckMatrix({name, view}));
  if (view.rows() > 1 && view.stride() != view.cols()) {
    return Invalid(name, " may have no gaps between its rows");
  }
  return absl::Span<T>(view.data(), view.rows() * view.cols());
}

// An option's values. A forgotten count would drop them without a word.
template <typename T>
absl::StatusOr<absl::Span<T>> ListOf(const char* name, T* data, size_t count) {
  if (data != nullptr && count == 0) {
    return Invalid(name, " is set, but ", name, "_count is 0");
  }
  return SpanOf(name, data, count);
}

template <typename Options>
absl::StatusOr<absl::Span<const float>> BiasOf(const Options& options) {
  return ListOf("bias", options.bias, options.bias_count);
}

absl::StatusOr<FloatView> FloatsOf(const char* name,
                                   const narrowmm_matrix& matrix);

absl::StatusOr<Activation> ActivationOf(narrowmm_activation activation);

absl::StatusOr<QuantizedActivations> ActivationsOf(const narrowmm_blocks& x);

absl::StatusOr<Quantization> QuantizationOf(const narrowmm_quantization& rule);

}  // namespace narrowmm::c

#endif  // NARROWMM_C_OPERANDS_H_
