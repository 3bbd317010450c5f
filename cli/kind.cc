#include "narrowmm/cli/kind.h"

#include <cstdint>
#include <string>
#include <type_traits>
#include <variant>

#include "absl/strings/str_cat.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm::cli {
namespace {

Kind KindOfHeld(const Int4Weights& weights) {
  return {"int4", weights.format().block};
}
Kind KindOfHeld(const BlockInt8Weights& weights) {
  return {"int8", weights.format().block};
}
Kind KindOfHeld(const Int8Weights& /*weights*/) { return {"int8", kWholeRow}; }
Kind KindOfHeld(const Int16Weights& /*weights*/) { return {"int16", {}}; }
Kind KindOfHeld(const Fp16Weights& /*weights*/) { return {"fp16", {}}; }
Kind KindOfHeld(const Bf16Weights& /*weights*/) { return {"bf16", {}}; }

template <typename T>
absl::StatusOr<DenseWeights> PackValues(const Kind& kind,
                                        MatrixView<const T> values,
                                        const Source& source,
                                        Context* context) {
  const WeightOrder order = source.order;
  if (kind.name == "int4") {
    const Int4Format format = {kind.block.value_or(Int4Format().block)};
    return DenseWeights::From(Int4Weights::QuantizeWith(
        values, {format, order, source.importance}, context));
  }
  if (kind.name == "int8" && kind.block != kWholeRow) {
    const BlockInt8Format format = {
        kind.block.value_or(BlockInt8Format().block)};
    return DenseWeights::From(
        BlockInt8Weights::QuantizeWith(values, {format, order}, context));
  }
  const IntPacking per_channel = {Scaling::kPerChannel, order};
  if (kind.name == "int8") {
    return DenseWeights::From(
        Int8Weights::QuantizeWith(values, per_channel, context));
  }
  if (kind.name == "int16") {
    return DenseWeights::From(
        Int16Weights::QuantizeWith(values, per_channel, context));
  }
  if (kind.name != "bf16") {
    return DenseWeights::From(Fp16Weights::Pack(values, order, context));
  }
  if constexpr (std::is_same_v<T, Float16>) {
    return absl::InternalError("fp16 values must be widened for bf16");
  } else {
    return DenseWeights::From(Bf16Weights::Pack(values, order, context));
  }
}

}  // namespace

bool HasBlocks(const Kind& kind) {
  return kind.name == "int4" ||
         (kind.name == "int8" && kind.block != kWholeRow);
}

absl::Status CheckKind(const Kind& kind) {
  const std::string& name = kind.name;
  if (name == "int4" || name == "int8") {
    // The library knows which blocks there are.
    Context context;
    return PackAs(kind, {MatrixView<const float>()}, context).status();
  }
  if (kind.block.has_value()) {
    return internal::Invalid("--block goes with --as int4 or --as int8");
  }
  if (name.empty() || name == "int16" || name == "fp16" || name == "bf16") {
    return absl::OkStatus();
  }
  return internal::Invalid("--as is ", internal::Quoted(name),
                           "; the kinds are int4, int8, int16, fp16 and bf16");
}

absl::StatusOr<DenseWeights> PackAs(const Kind& kind, const Source& source,
                                    Context& context) {
  return std::visit(
      [&](auto values) { return PackValues(kind, values, source, &context); },
      source.values);
}

std::string Describe(const Kind& kind) {
  if (!HasBlocks(kind)) return kind.name;
  if (!kind.block.has_value()) return kind.name + ", block 32";
  return *kind.block == kWholeRow
             ? kind.name + ", whole row"
             : absl::StrCat(kind.name, ", block ", *kind.block);
}

Kind KindOf(const DenseWeights& weights) {
  return std::visit([](const auto& held) { return KindOfHeld(held); },
                    weights.variant());
}

std::string FlagsFor(const Kind& kind) {
  if (kind.name.empty()) return "";
  if (!kind.block.has_value()) return "--as " + kind.name;
  return absl::StrCat(
      "--as ", kind.name, " --block ",
      *kind.block == kWholeRow ? "row" : absl::StrCat(*kind.block));
}

}  // namespace narrowmm::cli
