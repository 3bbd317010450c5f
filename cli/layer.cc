#include "narrowmm/cli/layer.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "narrowmm/base/status.h"

namespace narrowmm::cli {
namespace {

std::string Describe(const Int4Weights& weights) {
  const int64_t block = weights.format().block;
  return block == kWholeRow ? "int4, whole row"
                            : absl::StrCat("int4, block ", block);
}
std::string Describe(const Int8Weights& /*weights*/) { return "int8"; }
std::string Describe(const Int16Weights& /*weights*/) { return "int16"; }
std::string Describe(const Fp16Weights& /*weights*/) { return "fp16"; }

}  // namespace

absl::Status CheckKind(const Kind& kind) {
  if (kind.name == "int4") return absl::OkStatus();
  if (kind.block.has_value())
    return internal::Invalid("--block goes with --as int4 alone");
  if (kind.name == "int8" || kind.name == "int16" || kind.name == "fp16")
    return absl::OkStatus();
  return internal::Invalid(
      "--as is ", kind.name.empty() ? "missing" : internal::Quoted(kind.name),
      "; the kinds are int4, int8, int16 and fp16");
}

template <typename Weights>
absl::StatusOr<Layer> Layer::From(absl::StatusOr<Weights> weights) {
  Layer layer;
  NARROWMM_ASSIGN_OR_RETURN(layer.weights_, std::move(weights));
  return layer;
}

absl::StatusOr<Layer> Layer::Pack(MatrixView<const float> weights,
                                  const Kind& kind, Context& context) {
  NARROWMM_RETURN_IF_ERROR(CheckKind(kind));
  if (kind.name == "int4") {
    return From(Int4Weights::Quantize(
        weights, {kind.block.value_or(Int4Format().block)}, &context));
  }
  if (kind.name == "int8")
    return From(Int8Weights::Quantize(weights, Scaling::kPerChannel, &context));
  if (kind.name == "int16")
    return From(
        Int16Weights::Quantize(weights, Scaling::kPerChannel, &context));
  return From(Fp16Weights::Pack(weights, WeightOrder::kNByK, &context));
}

std::string Layer::Description() const {
  return std::visit([](const auto& weights) { return Describe(weights); },
                    weights_);
}

int64_t Layer::rows() const {
  return std::visit([](const auto& weights) { return weights.rows(); },
                    weights_);
}

int64_t Layer::cols() const {
  return std::visit([](const auto& weights) { return weights.cols(); },
                    weights_);
}

size_t Layer::size_bytes() const {
  return std::visit([](const auto& weights) { return weights.size_bytes(); },
                    weights_);
}

absl::Status Layer::Multiply(MatrixView<const float> x, MatrixView<float> y,
                             Context& context) const {
  return std::visit(
      [&](const auto& weights) { return MatMul(x, weights, y, {}, &context); },
      weights_);
}

}  // namespace narrowmm::cli
