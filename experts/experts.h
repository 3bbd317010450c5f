// Mixtures of experts: each row of x times the matrices that were chosen for
// it. It works with any dense family, and links none by itself.

#ifndef NARROWMM_EXPERTS_EXPERTS_H_
#define NARROWMM_EXPERTS_EXPERTS_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/typed_view.h"
#include "narrowmm/experts/mixture.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm {

// `experts` is a vector, array or span of one class of dense weights, or of
// DenseWeights. Each is N x K. `chosen` is M x C: the indices of C experts for
// each of M rows, which may repeat.
//
// y is (M * C) x N. Its row m * C + c gets the product with expert chosen(m,
// c), with the bits that MatMul gives for those options. The input to that is
//
//   row m of x           if x is M x K, as for gate and up layers
//   row m * C + c of x   if x is (M * C) x K, as for down layers
//
// `options.epilogue.bias` is empty, or has y.cols() values for each expert in
// turn. `options.channels` applies to every expert.
//
// An expert's weights are read once for up to 128 of its rows. One that no row
// chose is not looked at, and may be empty. An error, such as an index out of
// range, leaves y untouched.
template <typename Experts>
absl::Status MatMulExperts(
    FloatView x, const Experts& experts, MatrixView<const int32_t> chosen,
    OutputView y, const typename Experts::value_type::Options& options = {},
    Context* context = nullptr) {
  return internal::MultiplyMixture(internal::InputRows(x),
                                   internal::MixtureOf(experts, options),
                                   chosen, y, context);
}

// The same for weights whose MatMul takes quantized activations. A row of
// values is quantized anew for each of its experts, which this saves.
template <typename Experts>
absl::Status MatMulExperts(
    const QuantizedActivations& x, const Experts& experts,
    MatrixView<const int32_t> chosen, OutputView y,
    const typename Experts::value_type::Options& options = {},
    Context* context = nullptr) {
  return internal::MultiplyMixture(internal::InputRows(x),
                                   internal::MixtureOf(experts, options),
                                   chosen, y, context);
}

// How much memory to lend `context` for any MatMulExperts with these options,
// where y has up to `rows` rows.
template <typename Experts>
absl::StatusOr<size_t> ExpertsScratchBytes(
    int64_t rows, const Experts& experts,
    const typename Experts::value_type::Options& options = {},
    const Context* context = nullptr) {
  return internal::MixtureScratchBytes(
      rows, internal::MixtureOf(experts, options), context);
}

}  // namespace narrowmm

#endif  // NARROWMM_EXPERTS_EXPERTS_H_
