// What jobs are made of.
//
// Each random draw has a statement of its own, or a place in a braced list:
// compilers evaluate the arguments of a function in different orders.

#ifndef NARROWMM_TESTING_DRAW_H_
#define NARROWMM_TESTING_DRAW_H_

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "narrowmm/base/float16.h"
#include "narrowmm/testing/jobs.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::test {

template <typename T>
uint64_t Hash(MatrixView<T> matrix, uint64_t hash = 0) {
  for (int64_t r = 0; r < matrix.rows(); ++r) {
    for (int64_t c = 0; c < matrix.cols(); ++c) {
      const auto value = matrix(r, c);
      uint64_t word = 0;
      std::memcpy(&word, &value, sizeof(value));
      if constexpr (std::is_same_v<decltype(value), const float>) {
        if (std::isnan(value)) word = 0x7FC00000;
      } else if constexpr (std::is_same_v<decltype(value), const Float16>) {
        if ((word & 0x7FFF) > 0x7C00) word = 0x7E00;
      } else if constexpr (std::is_same_v<decltype(value), const BFloat16>) {
        if ((word & 0x7FFF) > 0x7F80) word = 0x7FC0;
      }
      hash = Mix(hash, word);
    }
  }
  return hash;
}

// Calls use(T{}) for one of the types.
template <typename... Types, typename Use>
Job WithAnyType(Random& random, const Use& use) {
  int64_t index = random.Int(0, sizeof...(Types) - 1);
  Job job;
  ((index-- == 0 ? void(job = use(Types{})) : void()), ...);
  return job;
}

// The makings of one job.
class Draw : public Random {
 public:
  explicit Draw(const JobSpec& spec)
      : Random(spec.seed), spec_(spec), special_(Int(0, 2) == 0) {}

  bool Flag() { return Int(0, 1) == 1; }

  int64_t Extent(int64_t small, int64_t large) {
    return spec_.large ? Int(large / 2, large) : Size(small);
  }

  // Rare enough in long rows that not every sum is NaN.
  template <typename T>
  Matrix<T> Input(int64_t rows, int64_t cols) {
    if constexpr (std::is_same_v<T, int64_t>) {
      return Integers<T>(rows, cols, spec_.placement, INT32_MIN, INT32_MAX);
    } else if constexpr (std::is_integral_v<T>) {
      return Integers<T>(rows, cols, spec_.placement);
    } else {
      const auto element = [&](int64_t, int64_t) {
        const bool special = special_ && Int(0, cols + rows) == 0;
        return Narrow<T>(special ? SpecialValue() : Gaussian());
      };
      return Matrix<T>::Of(rows, cols, element, spec_.placement);
    }
  }

  Matrix<float> Finite(int64_t rows, int64_t cols) {
    return Gaussians(rows, cols, spec_.placement);
  }

  // A job whose call writes to a fresh copy of a random rows x cols matrix.
  template <typename T, typename Call>
  Job Into(int64_t rows, int64_t cols, const Call& call) {
    return [before = Input<T>(rows, cols), placement = spec_.placement,
            call](Context* context) -> absl::StatusOr<uint64_t> {
      const Matrix<T> out = Matrix<T>::Copy(before, placement);
      if (absl::Status status = call(out, context); !status.ok()) return status;
      if (!out.GapsAreUntouched()) {
        return absl::InternalError("it wrote between the rows");
      }
      return Hash(out.view());
    };
  }

 private:
  float SpecialValue() {
    using Limits = std::numeric_limits<float>;
    const float magnitude =
        OneOf({Limits::quiet_NaN(), Limits::infinity(), Limits::max(), 0.0f,
               Limits::denorm_min(), Limits::min(), 1e-7f, 65520.0f, 2.5f});
    return Flag() ? magnitude : -magnitude;
  }

  template <typename T>
  static T Narrow(float value) {
    if constexpr (std::is_same_v<T, Float16>) {
      return ToFloat16(value);
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      uint32_t bits = 0;
      std::memcpy(&bits, &value, sizeof(bits));
      return {static_cast<uint16_t>(bits >> 16)};
    } else {
      return value;
    }
  }

  JobSpec spec_;
  bool special_;
};

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_DRAW_H_
