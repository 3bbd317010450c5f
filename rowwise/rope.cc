// Rotary position embedding.

#include <cfloat>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/math/doubles.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/in_place.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/rowwise/kernel.h"
#include "narrowmm/rowwise/rows.h"
#include "narrowmm/rowwise/rowwise.h"

namespace narrowmm {
namespace {

using internal::RowwiseKernels;

absl::Status CheckSizes(int64_t cols, int64_t head_size, int64_t rotated) {
  if (head_size < 0 || (head_size == 0 ? cols : cols % head_size) != 0) {
    return Invalid("x has ", cols, " columns, which are not whole heads of ",
                   head_size);
  }
  if (rotated < 0 || rotated > head_size || rotated > kMaxRotated ||
      rotated % 2 != 0) {
    return Invalid(rotated, " values of a head of ", head_size,
                   " cannot be rotated: it takes an even number up to ",
                   internal::Least(head_size, kMaxRotated));
  }
  return absl::OkStatus();
}

absl::Status CheckFrequencies(const RopeOptions& options, int64_t pairs) {
  if (options.pairing != RopePairing::kNeighbours &&
      options.pairing != RopePairing::kHalves) {
    return Invalid("there is no pairing ", static_cast<int>(options.pairing));
  }
  if (!(options.base >= 1 && options.base <= FLT_MAX)) {
    return Invalid("the base is ", options.base, ", but must be from 1 to ",
                   FLT_MAX);
  }
  NARROWMM_RETURN_IF_ERROR(internal::CheckOptional(
      {"frequency_factors", options.frequency_factors}, pairs, "pairs"));
  for (const float factor : options.frequency_factors) {
    if (!(factor >= 0x1p-10f)) {
      return Invalid("frequency_factors has ", factor,
                     ", but each must be at least 2^-10");
    }
  }
  return absl::OkStatus();
}

// The table of RopeArgs. An f32 angle would be 0.06 radians off at 2^20.
struct Steps {
  Steps(const RopeOptions& options, int64_t pairs) {
    constexpr double kUnitsPerRadian = 0x1p32 / 6.283185307179586;
    if (pairs == 0) return;
    const int copies = options.pairing == RopePairing::kNeighbours ? 2 : 1;
    const double ratio =
        internal::Power(options.base, -1 / static_cast<double>(pairs));
    double plain = kUnitsPerRadian;
    for (int64_t pair = 0; pair < pairs; ++pair, plain *= ratio) {
      const double step = options.frequency_factors.empty()
                              ? plain
                              : plain / options.frequency_factors[pair];
      // The nearest, so that no position times the fraction passes 2^30.
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): any near one will do.
      const auto units = static_cast<int64_t>(step + 0.5);
      for (const int64_t i : {pair * copies, pair * copies + copies - 1}) {
        whole[i] = static_cast<int32_t>(units);
        fraction[i] = static_cast<float>(step - static_cast<double>(units));
      }
    }
  }

  static_assert(kMaxRotated <= internal::kMostAngles);
  int32_t whole[kMaxRotated];
  float fraction[kMaxRotated];
};

}  // namespace

absl::Status Rope(MatrixView<const float> x,
                  absl::Span<const int32_t> positions, MatrixView<float> y,
                  const RopeOptions& options, Context* context) {
  internal::Call call(context, internal::Call::kShareable);
  NARROWMM_RETURN_IF_ERROR(internal::CheckInPlace({"y", y}, {"x", x}));
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands(
      {"y", y}, {{"positions", positions},
                 {"frequency_factors", options.frequency_factors}}));
  if (static_cast<int64_t>(positions.size()) != x.rows()) {
    return Invalid("positions has ", positions.size(), " values for ", x.rows(),
                   " rows");
  }
  const int64_t head_size = options.head_size.value_or(x.cols());
  const int64_t rotated = options.rotated.value_or(head_size);
  NARROWMM_RETURN_IF_ERROR(CheckSizes(x.cols(), head_size, rotated));
  NARROWMM_RETURN_IF_ERROR(CheckFrequencies(options, rotated / 2));
  NARROWMM_ASSIGN_OR_RETURN(const RowwiseKernels* kernels,
                            call.Choose<RowwiseKernels>());
  if (y.empty()) return absl::OkStatus();

  const Steps steps(options, rotated / 2);
  const internal::RopeArgs args = {x.cols() / head_size, head_size, rotated,
                                   steps.whole, steps.fraction};
  const RowwiseKernels::Rope turn = options.pairing == RopePairing::kNeighbours
                                        ? kernels->turn_neighbours
                                        : kernels->turn_halves;
  ForEachRow(call, y,
             [&](int64_t r) { turn(args, positions[r], x.row(r), y.row(r)); });
  return absl::OkStatus();
}

}  // namespace narrowmm
