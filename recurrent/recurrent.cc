#include "narrowmm/recurrent/recurrent.h"

#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/in_place.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/recurrent/kernel.h"

namespace narrowmm {
namespace {

using internal::Call;
using internal::CeilDiv;
using internal::CheckInPlace;
using internal::CheckMatrix;
using internal::CheckOperands;
using internal::CheckShape;
using internal::Operand;
using internal::Recurrence;
using internal::RecurrentKernels;

static_assert(kMaxTaps <= internal::kMostTaps &&
              kMaxStateSize <= internal::kMostStateCols);

template <typename T>
internal::Strided<T> ColsFrom(MatrixView<T> matrix, int64_t first) {
  return {matrix.Cols(first, matrix.cols() - first).data(), matrix.stride()};
}

template <typename T>
internal::Strided<T> RowsFrom(MatrixView<T> matrix, int64_t first) {
  return {matrix.row(first), matrix.stride()};
}

// The operands that all three functions have.
struct Operands {
  // `others` are the function's further inputs.
  template <size_t kCount>
  absl::Status Check(const char* x_name,
                     const Operand (&others)[kCount]) const {
    const Operand in(x_name, x);
    const Operand before("state", state);
    const Operand after("next_state", next_state);
    const Operand out("y", y);
    NARROWMM_RETURN_IF_ERROR(CheckMatrix(in));
    NARROWMM_RETURN_IF_ERROR(CheckShape(out, x.rows(), x.cols()));
    NARROWMM_RETURN_IF_ERROR(CheckShape(before, x.cols(), state.cols()));
    NARROWMM_RETURN_IF_ERROR(CheckInPlace(after, before));
    NARROWMM_RETURN_IF_ERROR(CheckOperands(after, {in, out}));
    NARROWMM_RETURN_IF_ERROR(CheckOperands(after, others));
    NARROWMM_RETURN_IF_ERROR(CheckOperands(out, {before}));
    return CheckOperands(out, others);
  }

  // Calls run(recurrence, first) for parts of the state's rows, of up to
  // `most` each, that lie within runs of `run_rows`.
  template <typename Run>
  void ForEachPart(Call& call, int64_t run_rows, int64_t most,
                   const Run& run) const {
    if (x.cols() == 0) return;
    const int64_t parts = CeilDiv(run_rows, most);
    // The transposing costs about as much as four tokens.
    const double cycles = static_cast<double>(x.rows() + 4) *
                          static_cast<double>(x.cols() * (state.cols() + 1)) /
                          4;
    call.Run(
        call.Workers(cycles), x.cols() / run_rows * parts,
        [&](int /*worker*/, int64_t task) {
          const int64_t within = task % parts * most;
          const int64_t first = task / parts * run_rows + within;
          run(Recurrence{x.rows(), internal::Least(most, run_rows - within),
                         state.cols(), ColsFrom(x, first),
                         RowsFrom(state, first), RowsFrom(next_state, first),
                         ColsFrom(y, first)},
              first);
        });
  }

  MatrixView<const float> x;
  MatrixView<const float> state;
  MatrixView<float> next_state;
  MatrixView<float> y;
};

absl::Status CheckStateSize(int64_t cols) {
  if (cols >= 1 && cols <= kMaxStateSize) return absl::OkStatus();
  return Invalid("the state has ", cols, " columns, but must have from 1 to ",
                 kMaxStateSize);
}

// `part` may be 0 only if `whole` is.
absl::Status CheckDivides(int64_t part, const char* parts, int64_t whole,
                          const char* wholes) {
  if ((part == 0 ? whole : whole % part) == 0) return absl::OkStatus();
  return Invalid("the ", whole, " ", wholes, " are no multiple of the ", part,
                 " ", parts);
}

absl::Status CheckDeltaRule(const DeltaRuleInputs& inputs,
                            const Operands& operands) {
  const auto& [queries, keys, values, log_decays, rates] = inputs;
  const int64_t tokens = values.rows();
  const int64_t size = operands.state.cols();
  NARROWMM_RETURN_IF_ERROR(operands.Check("values", {{"queries", queries},
                                                     {"keys", keys},
                                                     {"log_decays", log_decays},
                                                     {"rates", rates}}));
  NARROWMM_RETURN_IF_ERROR(
      CheckOperands({"y", operands.y}, {{"values", values}}));
  NARROWMM_RETURN_IF_ERROR(CheckStateSize(size));
  NARROWMM_RETURN_IF_ERROR(CheckShape({"keys", keys}, tokens, keys.cols()));
  NARROWMM_RETURN_IF_ERROR(
      CheckShape({"queries", queries}, tokens, keys.cols()));
  const int64_t heads = rates.cols();
  NARROWMM_RETURN_IF_ERROR(CheckShape({"rates", rates}, tokens, heads));
  NARROWMM_RETURN_IF_ERROR(
      CheckShape({"log_decays", log_decays}, tokens,
                 log_decays.cols() > heads ? heads * size : heads));
  NARROWMM_RETURN_IF_ERROR(CheckDivides(size, "columns of the state",
                                        keys.cols(), "columns of the keys"));
  NARROWMM_RETURN_IF_ERROR(
      CheckDivides(keys.cols() / size, "heads of the keys", heads, "rates"));
  return CheckDivides(heads, "rates", values.cols(), "columns of the values");
}

absl::Status CheckScan(const ScanInputs& inputs, const Operands& operands) {
  const auto& [x, steps, a, b, c] = inputs;
  const int64_t size = operands.state.cols();
  NARROWMM_RETURN_IF_ERROR(
      operands.Check("x", {{"steps", steps}, {"a", a}, {"b", b}, {"c", c}}));
  NARROWMM_RETURN_IF_ERROR(CheckOperands({"y", operands.y}, {{"x", x}}));
  NARROWMM_RETURN_IF_ERROR(CheckStateSize(size));
  const int64_t heads = steps.cols();
  NARROWMM_RETURN_IF_ERROR(CheckShape({"steps", steps}, x.rows(), heads));
  NARROWMM_RETURN_IF_ERROR(
      CheckShape({"a", a}, heads, a.cols() > 1 ? size : 1));
  NARROWMM_RETURN_IF_ERROR(CheckShape({"b", b}, x.rows(), b.cols()));
  NARROWMM_RETURN_IF_ERROR(CheckShape({"c", c}, x.rows(), b.cols()));
  NARROWMM_RETURN_IF_ERROR(
      CheckDivides(size, "columns of the state", b.cols(), "columns of b"));
  NARROWMM_RETURN_IF_ERROR(
      CheckDivides(b.cols() / size, "groups of b", heads, "steps"));
  return CheckDivides(heads, "steps", x.cols(), "columns of x");
}

// How many rows of the state a task takes.
constexpr int64_t kConvolutionRows = 512;
constexpr int64_t kStateRows = 128;

}  // namespace

absl::Status CausalConvolution(MatrixView<const float> x,
                               MatrixView<const float> weights,
                               absl::Span<const float> bias,
                               MatrixView<const float> state,
                               MatrixView<float> next_state,
                               MatrixView<float> y, Context* context) {
  Call call(context, Call::kShareable);
  const Operands operands = {x, state, next_state, y};
  NARROWMM_RETURN_IF_ERROR(
      operands.Check("x", {{"weights", weights}, {"bias", bias}}));
  NARROWMM_RETURN_IF_ERROR(CheckInPlace({"y", y}, {"x", x}));
  if (weights.cols() < 1 || weights.cols() > kMaxTaps) {
    return Invalid("the weights have ", weights.cols(),
                   " taps, but must have from 1 to ", kMaxTaps);
  }
  NARROWMM_RETURN_IF_ERROR(
      CheckShape({"weights", weights}, x.cols(), weights.cols()));
  NARROWMM_RETURN_IF_ERROR(
      CheckShape({"state", state}, x.cols(), weights.cols() - 1));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckOptional({"bias", bias}, x.cols(), "channels"));
  NARROWMM_ASSIGN_OR_RETURN(const RecurrentKernels* kernels,
                            call.Choose<RecurrentKernels>());
  operands.ForEachPart(call, x.cols(), kConvolutionRows,
                       [&](const Recurrence& part, int64_t first) {
                         kernels->convolve(
                             part, {RowsFrom(weights, first),
                                    bias.empty() ? nullptr : &bias[first]});
                       });
  return absl::OkStatus();
}

absl::Status GatedDeltaRule(const DeltaRuleInputs& inputs,
                            MatrixView<const float> state,
                            MatrixView<float> next_state, MatrixView<float> y,
                            Context* context) {
  Call call(context, Call::kShareable);
  const Operands operands = {inputs.values, state, next_state, y};
  NARROWMM_RETURN_IF_ERROR(CheckDeltaRule(inputs, operands));
  NARROWMM_ASSIGN_OR_RETURN(const RecurrentKernels* kernels,
                            call.Choose<RecurrentKernels>());
  if (y.cols() == 0) return absl::OkStatus();
  const int64_t heads = inputs.rates.cols();
  const int64_t size = state.cols();
  const int64_t head_size = y.cols() / heads;
  const int64_t sharing = heads / (inputs.keys.cols() / size);
  const int64_t decays = inputs.log_decays.cols() / heads;
  operands.ForEachPart(
      call, head_size, kStateRows, [&](const Recurrence& part, int64_t first) {
        const int64_t head = first / head_size;
        const int64_t key = head / sharing * size;
        kernels->delta_rule(
            part, {ColsFrom(inputs.queries, key), ColsFrom(inputs.keys, key),
                   ColsFrom(inputs.log_decays, head * decays), decays > 1,
                   ColsFrom(inputs.rates, head)});
      });
  return absl::OkStatus();
}

absl::Status SelectiveScan(const ScanInputs& inputs,
                           MatrixView<const float> state,
                           MatrixView<float> next_state, MatrixView<float> y,
                           Context* context) {
  Call call(context, Call::kShareable);
  const Operands operands = {inputs.x, state, next_state, y};
  NARROWMM_RETURN_IF_ERROR(CheckScan(inputs, operands));
  NARROWMM_ASSIGN_OR_RETURN(const RecurrentKernels* kernels,
                            call.Choose<RecurrentKernels>());
  if (y.cols() == 0) return absl::OkStatus();
  const int64_t size = state.cols();
  const int64_t group_size = y.cols() / (inputs.b.cols() / size);
  operands.ForEachPart(
      call, group_size, kStateRows, [&](const Recurrence& part, int64_t first) {
        const int64_t group = first / group_size * size;
        kernels->scan(part, {first, y.cols() / inputs.steps.cols(),
                             ColsFrom(inputs.steps, 0), RowsFrom(inputs.a, 0),
                             inputs.a.cols() > 1, ColsFrom(inputs.b, group),
                             ColsFrom(inputs.c, group)});
      });
  return absl::OkStatus();
}

}  // namespace narrowmm
