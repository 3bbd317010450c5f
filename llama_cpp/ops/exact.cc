// The operations that only move values, or that round each result once. ggml
// computes them, but as steps, so that they can share a stage.

#include <cmath>

#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

bool IsF32OrF16(Type type) { return type == Type::kF32 || type == Type::kF16; }

bool IsWhole(float value) { return value == std::floor(value); }

}  // namespace

bool IsExact(const Node& node) {
  switch (node.op) {
    case Op::kArithmetic:
    case Op::kMul:
      return IsF32OrF16(node.type) && IsF32OrF16(node.src[0]->type);
    case Op::kExact:
    case Op::kConcat:
    // A block's products are exact in f32, so no FMA can change its values.
    case Op::kGetRows:
    // It goes by butterflies, in an order that no vector width changes.
    case Op::kHadamard:
      return true;
    case Op::kConversion:
    case Op::kCopy:
      return IsF32OrF16(node.type) || node.type == Type::kBf16 ||
             node.type == Type::kI32 || node.encoding == node.src[0]->encoding;
    case Op::kSetRows:
      return IsF32OrF16(node.type) && (node.src[0]->type == Type::kF32 ||
                                       node.src[0]->type == node.type);
    case Op::kArange:
      return IsWhole(Parameter(node, 0)) && IsWhole(Parameter(node, 2));
    default:
      return false;
  }
}

MaybeStep ExactStep(const Node& node) {
  if (!node.forward || !IsExact(node)) return std::nullopt;
  // The result of SET_ROWS is all of the cache.
  const bool goes_by_source = node.op == Op::kSetRows;
  return SimpleStep(node, SourcesOf(node),
                    ElementsOf(goes_by_source ? *node.src[0] : node),
                    [&node](const Thread& thread) {
                      node.forward(thread.index, thread.count);
                      return absl::OkStatus();
                    });
}

}  // namespace narrowmm::llama_cpp
