// What the table of formats can do with a class of dense weights, whichever it
// is.

#ifndef NARROWMM_FORMATS_WEIGHT_CLASS_H_
#define NARROWMM_FORMATS_WEIGHT_CLASS_H_

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/access.h"
#include "narrowmm/base/packed.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/internal/any_weights/any_weights.h"

namespace narrowmm::internal {

// An object of some class of weights.
struct HeldWeights {
  AnyWeights any;
  std::shared_ptr<const void> owner;
};

template <typename Weights>
absl::StatusOr<HeldWeights> Hold(absl::StatusOr<Weights> weights) {
  if (!weights.ok()) return std::move(weights).status();
  const auto owner = std::make_shared<const Weights>(*std::move(weights));
  return HeldWeights{AnyOf(*owner), owner};
}

// Each `object` is an AnyWeights::object of that class.
struct WeightClass {
  PackedType type;
  absl::StatusOr<HeldWeights> (*view)(absl::string_view bytes);
  absl::Status (*unpack)(const void* object, MatrixView<float> out,
                         int64_t first_row);
  absl::StatusOr<HeldWeights> (*select)(const void* object,
                                        absl::Span<const int64_t> channels);
  absl::Status (*sum)(const IntegerRows& x, const void* object,
                      const IntegerSums& y, const RawSumOptions& options,
                      Context* context);
  // Null unless the class has blocks.
  const BlockWeights& (*blocks)(const void* object);
};

template <typename Weights>
class ClassOf {
 public:
  static constexpr WeightClass StoredAs(PackedType type) {
    WeightClass result = {type, View, Unpack, Select, Sum, nullptr};
    if constexpr (std::is_same_v<typename Weights::Options, BlockOptions>) {
      result.blocks = Blocks;
    }
    return result;
  }

 private:
  static const Weights& Of(const void* object) {
    return *static_cast<const Weights*>(object);
  }

  static absl::StatusOr<HeldWeights> View(absl::string_view bytes) {
    return Hold(Weights::View(bytes));
  }

  static absl::Status Unpack(const void* object, MatrixView<float> out,
                             int64_t first_row) {
    return Of(object).Unpack(out, first_row);
  }

  static absl::StatusOr<HeldWeights> Select(
      const void* object, absl::Span<const int64_t> channels) {
    return Hold(Of(object).Select(channels));
  }

  static absl::Status Sum(const IntegerRows& x, const void* object,
                          const IntegerSums& y, const RawSumOptions& options,
                          Context* context) {
    const auto sum = [&](auto rows, auto sums) {
      if constexpr (kHasMatMul<void, decltype(rows), const Weights&,
                               decltype(sums)>) {
        return MatMul(rows, Of(object), sums, options, context);
      } else {
        return NoSuchIntegers();
      }
    };
    return std::visit(sum, x, y);
  }

  static const BlockWeights& Blocks(const void* object) {
    return Access::Packed(Of(object));
  }
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_WEIGHT_CLASS_H_
