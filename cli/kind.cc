#include "narrowmm/cli/kind.h"

#include <cstdint>
#include <string>
#include <variant>

#include "absl/strings/str_cat.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm::cli {
namespace {

std::string NameOf(const Int4Weights& weights) {
  const int64_t block = weights.format().block;
  return block == kWholeRow ? "int4, whole row"
                            : absl::StrCat("int4, block ", block);
}
std::string NameOf(const BlockInt8Weights& weights) {
  return absl::StrCat("int8, block ", weights.format().block);
}
std::string NameOf(const Int8Weights& /*weights*/) { return "int8"; }
std::string NameOf(const Int16Weights& /*weights*/) { return "int16"; }
std::string NameOf(const Fp16Weights& /*weights*/) { return "fp16"; }
std::string NameOf(const Bf16Weights& /*weights*/) { return "bf16"; }

}  // namespace

absl::Status CheckKind(const Kind& kind) {
  const std::string& name = kind.name;
  if (name == "int4") return absl::OkStatus();
  if (kind.block.has_value()) {
    return internal::Invalid("--block goes with --as int4 alone");
  }
  if (name.empty() || name == "int8" || name == "int16" || name == "fp16" ||
      name == "bf16") {
    return absl::OkStatus();
  }
  return internal::Invalid("--as is ", internal::Quoted(name),
                           "; the kinds are int4, int8, int16, fp16 and bf16");
}

absl::StatusOr<DenseWeights> PackAs(const Kind& kind,
                                    MatrixView<const float> weights,
                                    Context& context) {
  if (kind.name == "int4") {
    return DenseWeights::From(Int4Weights::Quantize(
        weights, {kind.block.value_or(Int4Format().block)}, &context));
  }
  if (kind.name == "int8") {
    return DenseWeights::From(
        Int8Weights::Quantize(weights, Scaling::kPerChannel, &context));
  }
  if (kind.name == "int16") {
    return DenseWeights::From(
        Int16Weights::Quantize(weights, Scaling::kPerChannel, &context));
  }
  if (kind.name == "bf16") {
    return DenseWeights::From(
        Bf16Weights::Pack(weights, WeightOrder::kNByK, &context));
  }
  return DenseWeights::From(
      Fp16Weights::Pack(weights, WeightOrder::kNByK, &context));
}

std::string Describe(const DenseWeights& weights) {
  return std::visit([](const auto& held) { return NameOf(held); },
                    weights.variant());
}

}  // namespace narrowmm::cli
