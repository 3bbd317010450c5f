// The promises that every dense family keeps, as one suite of tests. A family's
// test lists its ways of multiplying with NARROWMM_DENSE_SUITE.

#ifndef NARROWMM_TESTING_DENSE_SUITE_H_
#define NARROWMM_TESTING_DENSE_SUITE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/quantize/output_view.h"
#include "narrowmm/testing/isa_test.h"

namespace narrowmm::test {

// Packed weights of any family.
class Layer {
 public:
  virtual ~Layer() = default;
  absl::Status Multiply(FloatView x, OutputView y, Context* context,
                        const Epilogue& epilogue = {},
                        std::optional<ChannelRange> channels = {}) const {
    return Run(x, y, context, epilogue, channels);
  }
  virtual absl::Status Run(FloatView x, OutputView y, Context* context,
                           const Epilogue& epilogue,
                           std::optional<ChannelRange> channels) const = 0;
  virtual absl::Status Unpack(MatrixView<float> out,
                              int64_t first_row) const = 0;
  virtual absl::StatusOr<size_t> Scratch(int64_t rows,
                                         const Context* context) const = 0;
  virtual absl::StatusOr<size_t> ExactScratch(
      int64_t rows, std::optional<ChannelRange> channels,
      const Context* context) const = 0;
  virtual absl::string_view bytes() const = 0;
  // A layer of the same kind over `bytes`.
  virtual absl::StatusOr<std::unique_ptr<Layer>> View(
      absl::string_view bytes) const = 0;
};

template <typename Weights, typename Options>
class LayerOf final : public Layer {
 public:
  LayerOf(Weights weights, Options options)
      : weights_(std::move(weights)), options_(options) {}

  absl::Status Run(FloatView x, OutputView y, Context* context,
                   const Epilogue& epilogue,
                   std::optional<ChannelRange> channels) const override {
    Options options = options_;
    options.epilogue = epilogue;
    options.channels = channels;
    return MatMul(x, weights_, y, options, context);
  }
  absl::Status Unpack(MatrixView<float> out, int64_t first_row) const override {
    return weights_.Unpack(out, first_row);
  }
  absl::StatusOr<size_t> Scratch(int64_t rows,
                                 const Context* context) const override {
    return ScratchBytes(rows, weights_, context);
  }
  absl::StatusOr<size_t> ExactScratch(int64_t rows,
                                      std::optional<ChannelRange> channels,
                                      const Context* context) const override {
    Options options = options_;
    options.channels = channels;
    return ScratchBytes(rows, weights_, options, context);
  }
  absl::string_view bytes() const override { return weights_.bytes(); }
  absl::StatusOr<std::unique_ptr<Layer>> View(
      absl::string_view bytes) const override {
    absl::StatusOr<Weights> viewed = Weights::View(bytes);
    if (!viewed.ok()) return viewed.status();
    return std::make_unique<LayerOf>(*std::move(viewed), options_);
  }

 private:
  Weights weights_;
  Options options_;
};

struct DenseCase {
  // `pack` takes f32 weights and returns a StatusOr of a family's.
  template <typename Pack, typename Options>
  DenseCase(std::string case_name, double largest_error, Pack pack,
            Options options)
      : name(std::move(case_name)),
        tolerance(largest_error),
        make([=](MatrixView<const float> source)
                 -> absl::StatusOr<std::unique_ptr<Layer>> {
          auto weights = pack(source);
          if (!weights.ok()) return weights.status();
          using Weights = typename decltype(weights)::value_type;
          return std::make_unique<LayerOf<Weights, Options>>(
              *std::move(weights), options);
        }) {}

  std::string name;
  // Of an output, against the product with the unpacked weights, for Gaussian
  // data, in units of a typical output.
  double tolerance;
  std::function<absl::StatusOr<std::unique_ptr<Layer>>(MatrixView<const float>)>
      make;
};

using DenseParam = std::tuple<DenseCase, Isa>;

class DenseSuite : public ::testing::TestWithParam<DenseParam> {
 public:
  static std::string Name(const ::testing::TestParamInfo<DenseParam>& info);

 protected:
  void SetUp() override;
  static const DenseCase& dense_case() { return std::get<0>(GetParam()); }
  static Isa isa() { return std::get<1>(GetParam()); }

  Context context_ = ContextFor(isa());
};

inline void PrintTo(const DenseCase& dense_case, std::ostream* out) {
  *out << dense_case.name;
}

}  // namespace narrowmm::test

#define NARROWMM_DENSE_SUITE(...)                                     \
  using ::narrowmm::test::DenseSuite;                                 \
  INSTANTIATE_TEST_SUITE_P(                                           \
      , DenseSuite,                                                   \
      ::testing::Combine(::testing::Values(__VA_ARGS__),              \
                         ::testing::ValuesIn(::narrowmm::AllIsas())), \
      DenseSuite::Name)

#endif  // NARROWMM_TESTING_DENSE_SUITE_H_
