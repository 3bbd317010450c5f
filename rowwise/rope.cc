// Rotary position embedding.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <numeric>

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

constexpr double kTwoPi = 6.283185307179586;

absl::Status CheckSizes(int64_t cols, int64_t head_size, int64_t first,
                        int64_t rotated) {
  if (head_size < 0 || (head_size == 0 ? cols : cols % head_size) != 0) {
    return Invalid("x has ", cols, " columns, which are not whole heads of ",
                   head_size);
  }
  if (first < 0 || first > head_size) {
    return Invalid("first_rotated is ", first, ", outside a head of ",
                   head_size);
  }
  if (rotated < 0 || rotated > head_size - first || rotated > kMaxRotated ||
      rotated % 2 != 0) {
    return Invalid(rotated, " values of a head of ", head_size,
                   " cannot be rotated: it takes an even number up to ",
                   internal::Least(head_size - first, kMaxRotated));
  }
  return absl::OkStatus();
}

absl::Status CheckWithin(const char* name, double value, double min,
                         double max) {
  if (value >= min && value <= max) return absl::OkStatus();
  return Invalid(name, " is ", value, ", but must be from ", min, " to ", max);
}

absl::Status CheckScaling(const RopeOptions& options) {
  NARROWMM_RETURN_IF_ERROR(
      CheckWithin("stretch", options.stretch, 0x1p-10, FLT_MAX));
  NARROWMM_RETURN_IF_ERROR(
      CheckWithin("magnitude", options.magnitude, -FLT_MAX, FLT_MAX));
  if (!options.yarn.has_value()) return absl::OkStatus();
  const Yarn& yarn = *options.yarn;
  if (options.base == 1) return Invalid("YaRN takes a base above 1");
  NARROWMM_RETURN_IF_ERROR(
      CheckWithin("original_context", yarn.original_context, FLT_MIN, FLT_MAX));
  NARROWMM_RETURN_IF_ERROR(
      CheckWithin("beta_fast", yarn.beta_fast, FLT_MIN, FLT_MAX));
  NARROWMM_RETURN_IF_ERROR(
      CheckWithin("beta_slow", yarn.beta_slow, FLT_MIN, FLT_MAX));
  return CheckWithin("extrapolation", yarn.extrapolation, 0, 1);
}

int64_t PatternSize(const RopeSections& sections) {
  return std::accumulate(sections.pairs.begin(), sections.pairs.end(),
                         int64_t{0});
}

absl::Status CheckSections(const RopeSections& sections) {
  if (sections.layout < RopeSections::kConsecutive ||
      sections.layout > RopeSections::kRestarting) {
    return Invalid("there is no layout ", static_cast<int>(sections.layout));
  }
  for (const int64_t pairs : sections.pairs) {
    NARROWMM_RETURN_IF_ERROR(
        CheckWithin("a section", static_cast<double>(pairs), 0, kMaxRotated));
  }
  return PatternSize(sections) > 0 ? absl::OkStatus()
                                   : Invalid("all the sections are empty");
}

absl::Status CheckFrequencies(const RopeOptions& options, int64_t pairs) {
  if (options.pairing != RopePairing::kNeighbours &&
      options.pairing != RopePairing::kHalves) {
    return Invalid("there is no pairing ", static_cast<int>(options.pairing));
  }
  NARROWMM_RETURN_IF_ERROR(CheckWithin("the base", options.base, 1, FLT_MAX));
  NARROWMM_RETURN_IF_ERROR(internal::CheckOptional(
      {"frequency_factors", options.frequency_factors}, pairs, "pairs"));
  for (const float factor : options.frequency_factors) {
    if (!(factor >= 0x1p-10f)) {
      return Invalid("frequency_factors has ", factor,
                     ", but each must be at least 2^-10");
    }
  }
  NARROWMM_RETURN_IF_ERROR(CheckScaling(options));
  return options.sections.has_value() ? CheckSections(*options.sections)
                                      : absl::OkStatus();
}

// What the stretch multiplies each pair's frequency by.
class Slowing {
 public:
  Slowing(const RopeOptions& options, int64_t pairs)
      : full_(1 / options.stretch) {
    if (!options.yarn.has_value()) return;
    const Yarn& yarn = *options.yarn;
    const auto pair_that_makes = [&](double turns) {
      return static_cast<double>(pairs) *
             internal::Log(yarn.original_context / (turns * kTwoPi)) /
             internal::Log(options.base);
    };
    const double first = pair_that_makes(yarn.beta_fast);
    const double last = pair_that_makes(yarn.beta_slow);
    // The bounds and the least width are those of YaRN's own code.
    first_ = std::max(yarn.truncate ? std::floor(first) : first, 0.0);
    const double end = std::min(yarn.truncate ? std::ceil(last) : last,
                                static_cast<double>(2 * pairs - 1));
    width_ = std::max(end - first_, 0.001);
    extrapolation_ = yarn.extrapolation;
  }

  double operator()(int64_t pair) const {
    if (extrapolation_ == 0) return full_;
    const double ramp = (static_cast<double>(pair) - first_) / width_;
    const double spared = (1 - std::clamp(ramp, 0.0, 1.0)) * extrapolation_;
    return full_ * (1 - spared) + spared;
  }

 private:
  double full_;
  double first_ = 0;
  double width_ = 1;
  double extrapolation_ = 0;
};

// Which position a pair follows.
struct Section {
  int axis;
  bool restarts;
};

Section SectionOf(const RopeSections& sections, int64_t pair) {
  int64_t place = pair % PatternSize(sections);
  if (sections.layout == RopeSections::kInterleaved) {
    const auto axis = static_cast<int>(place % 3);
    return {place / 3 < sections.pairs[axis] ? axis : 3, false};
  }
  int axis = 0;
  while (place >= sections.pairs[axis]) place -= sections.pairs[axis++];
  return {axis, place == 0 && sections.layout == RopeSections::kRestarting};
}

double MagnitudeOf(const RopeOptions& options) {
  if (!options.yarn.has_value()) return options.magnitude;
  return options.magnitude * (1 + 0.1 * internal::Log(options.stretch));
}

// The table of RopeArgs. An f32 angle would be 0.06 radians off at 2^20.
struct Steps {
  Steps(const RopeOptions& options, int64_t pairs) {
    constexpr double kUnitsPerRadian = 0x1p32 / kTwoPi;
    if (pairs == 0) return;
    const int copies = options.pairing == RopePairing::kNeighbours ? 2 : 1;
    const double ratio =
        internal::Power(options.base, -1 / static_cast<double>(pairs));
    const Slowing slowing(options, pairs);
    const int sign = options.backward ? -1 : 1;
    double plain = kUnitsPerRadian;
    for (int64_t pair = 0; pair < pairs; ++pair, plain *= ratio) {
      const Section section = options.sections.has_value()
                                  ? SectionOf(*options.sections, pair)
                                  : Section{0, false};
      if (section.restarts) plain = kUnitsPerRadian;
      const double step = (options.frequency_factors.empty()
                               ? plain
                               : plain / options.frequency_factors[pair]) *
                          slowing(pair);
      // The nearest, so that no position times the fraction passes 2^30.
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): any near one will do.
      const auto units = static_cast<int64_t>(step + 0.5);
      for (const int64_t i : {pair * copies, pair * copies + copies - 1}) {
        whole[i] = static_cast<int32_t>(sign * units);
        fraction[i] =
            static_cast<float>(sign * (step - static_cast<double>(units)));
        axes[i] = 1 << section.axis;
      }
    }
  }

  static_assert(kMaxRotated <= internal::kMostAngles);
  int32_t whole[kMaxRotated];
  float fraction[kMaxRotated];
  int32_t axes[kMaxRotated];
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
  const int axes = options.sections.has_value() ? internal::kRopeAxes : 1;
  if (static_cast<int64_t>(positions.size()) != axes * x.rows()) {
    return Invalid("positions has ", positions.size(), " values for ", x.rows(),
                   axes == 1 ? " rows" : " rows with four each");
  }
  const int64_t head_size = options.head_size.value_or(x.cols());
  const int64_t rotated = options.rotated.value_or(
      head_size -
      internal::Least(internal::Most(options.first_rotated, 0), head_size));
  NARROWMM_RETURN_IF_ERROR(
      CheckSizes(x.cols(), head_size, options.first_rotated, rotated));
  NARROWMM_RETURN_IF_ERROR(CheckFrequencies(options, rotated / 2));
  NARROWMM_ASSIGN_OR_RETURN(const RowwiseKernels* kernels,
                            call.Choose<RowwiseKernels>());
  if (y.empty()) return absl::OkStatus();

  const Steps steps(options, rotated / 2);
  const internal::RopeArgs args = {x.cols() / head_size,
                                   head_size,
                                   options.first_rotated,
                                   rotated,
                                   steps.whole,
                                   steps.fraction,
                                   axes > 1 ? steps.axes : nullptr,
                                   static_cast<float>(MagnitudeOf(options))};
  const RowwiseKernels::Rope turn = options.pairing == RopePairing::kNeighbours
                                        ? kernels->turn_neighbours
                                        : kernels->turn_halves;
  ForEachRow(call, y, [&](int64_t r) {
    int32_t own[internal::kRopeAxes];
    for (int axis = 0; axis < axes; ++axis) {
      own[axis] = positions[axis * x.rows() + r];
    }
    turn(args, own, x.row(r), y.row(r));
  });
  return absl::OkStatus();
}

}  // namespace narrowmm
