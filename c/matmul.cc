#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/matmul_options.h"
#include "narrowmm/c/operands.h"
#include "narrowmm/gemm_fp16/unpacked.h"

namespace narrowmm::c {
namespace {

template <typename X>
absl::Status Multiply(MatrixView<const X> x, const DenseWeights& weights,
                      const narrowmm_matrix& y,
                      const narrowmm_matmul_options* options,
                      Context* context) {
  if constexpr (std::is_integral_v<X>) {
    if (y.type == NARROWMM_I32 || y.type == NARROWMM_I64) {
      NARROWMM_ASSIGN_OR_RETURN(const auto own, RawSumOptionsOf(options));
      return WithView<int32_t, int64_t>("y", y, [&](auto sums) {
        return MatMul(x, weights, sums, own, context);
      });
    }
  }
  NARROWMM_ASSIGN_OR_RETURN(const auto out, OutputOf(y, options));
  NARROWMM_ASSIGN_OR_RETURN(const auto own, OptionsOf(options));
  return MatMul(x, weights, out, own, context);
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_matmul(narrowmm_matrix x,
                                const narrowmm_weights* weights,
                                narrowmm_matrix y,
                                const narrowmm_matmul_options* options,
                                narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("weights", weights));
    return WithView<const float, const Float16, const BFloat16, const int8_t,
                    const uint8_t, const int16_t>("x", x, [&](auto in) {
      return Multiply(in, weights->value, y, options, ValueOf(context));
    });
  });
}

narrowmm_status narrowmm_matmul_unpacked(narrowmm_matrix x,
                                         narrowmm_matrix weights,
                                         narrowmm_matrix y,
                                         narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto in, FloatsOf("x", x));
    NARROWMM_RETURN_IF_ERROR(FloatsOf("y", y).status());
    NARROWMM_ASSIGN_OR_RETURN(const auto out, OutputOf(y, nullptr));
    return WithView<const float, const Float16, const BFloat16>(
        "weights", weights, [&](auto view) {
          return MatMulUnpacked(in, view, out, ValueOf(context));
        });
  });
}

narrowmm_status narrowmm_matmul_blocks(narrowmm_blocks x,
                                       const narrowmm_weights* weights,
                                       narrowmm_matrix y,
                                       const narrowmm_matmul_options* options,
                                       narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("weights", weights));
    NARROWMM_ASSIGN_OR_RETURN(const auto in, ActivationsOf(x));
    NARROWMM_ASSIGN_OR_RETURN(const auto out, OutputOf(y, options));
    NARROWMM_ASSIGN_OR_RETURN(const auto own, OptionsForBlocks(options));
    return MatMul(in, weights->value, out, own, ValueOf(context));
  });
}

narrowmm_status narrowmm_matmul_scratch_bytes(
    int64_t rows, const narrowmm_weights* weights,
    const narrowmm_matmul_options* options, const narrowmm_context* context,
    size_t* bytes) {
  return Store("bytes", bytes, [&]() -> absl::StatusOr<size_t> {
    NARROWMM_RETURN_IF_ERROR(NotNull("weights", weights));
    if (options == nullptr) {
      return ScratchBytes(rows, weights->value, ValueOf(context));
    }
    // No quantization changes the size, and one for integer sums has no scale.
    NARROWMM_ASSIGN_OR_RETURN(auto given, ReadMatMulOptions(options));
    given.size = sizeof(given);
    given.quantization = nullptr;
    given.row_zero_points = nullptr;
    NARROWMM_ASSIGN_OR_RETURN(const auto own, OptionsOf(&given));
    return ScratchBytes(rows, weights->value, own, ValueOf(context));
  });
}

}  // extern "C"
}  // namespace narrowmm::c
