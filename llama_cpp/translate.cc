#include "narrowmm/llama_cpp/translate.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

// The library's step for a node whose operands have ggml's layout.
MaybeStep LibraryStep(Cursor& cursor, StandIns& stand_ins) {
  const Node& node = *cursor;
  switch (node.op) {
    case Op::kMulMat:
      if (MaybeStep attention = AttentionChainStep(cursor)) return attention;
      return UnpackedStep(node);
    case Op::kMulMatId:
      return UnpackedStep(node);
    case Op::kFlashAttention:
      return FlashAttentionStep(node);
    case Op::kSetRows:
      return CacheRowsStep(node);
    case Op::kRmsNorm:
    case Op::kNorm:
    case Op::kL2Norm:
      return NormStep(cursor);
    case Op::kSoftmax:
      return SoftmaxStep(node);
    case Op::kSumRows:
    case Op::kMean:
      return SumStep(node);
    case Op::kArgsort:
    case Op::kTopK:
      return SortStep(node);
    case Op::kRope:
    case Op::kRopeBack:
      return RopeStep(node);
    case Op::kConcat:
      return WindowStep(cursor, stand_ins);
    case Op::kConvolution:
      return ConvolutionStep(cursor, stand_ins);
    case Op::kGetRows:
      return StateIndexStep(cursor, stand_ins);
    case Op::kDeltaRule:
      return DeltaRuleStep(cursor, stand_ins);
    case Op::kScan:
      return ScanStep(cursor);
    case Op::kStreams:
      return StreamsStep(node);
    default:
      if (MaybeStep gated = GatedStep(node)) return gated;
      return PointwiseStep(node);
  }
}

// Such as "MUL_MAT on F16".
std::string Describe(const Node& node) {
  const Node* const operands[] = {node.src[0], node.src[1], &node};
  for (const Node* const operand : operands) {
    if (operand != nullptr && operand->type != Type::kF32 &&
        operand->type != Type::kI32 && operand->type != Type::kI64) {
      return absl::StrCat(node.op_name, " on ", operand->encoding->name);
    }
  }
  return node.op_name;
}

bool UsesPacked(const Node& node) {
  return node.src[0] != nullptr && node.src[0]->packed != nullptr &&
         CanUsePacked(node);
}

bool IsPlainOrNull(const Node* tensor) {
  return tensor == nullptr || tensor->is_plain;
}

}  // namespace

const Node* Misread(const Node& node) {
  if (node.op == Op::kView) return nullptr;
  for (int i = UsesPacked(node) ? 1 : 0; i < kMaxSources; ++i) {
    if (!IsPlainOrNull(node.src[i]) && node.src[i]->buffer != nullptr) {
      return node.src[i];
    }
  }
  return nullptr;
}

std::optional<Step> StepIfPacked(const Node& node) {
  if (const Node* weights = Misread(node); weights != nullptr) {
    Abort(*weights, absl::StrCat("it is packed and not mapped from a file, so ",
                                 node.op_name, " cannot read it"));
  }
  if (!UsesPacked(node) || ElementsOf(node) == 0) return std::nullopt;
  return PackedStep(node, *node.src[0]->packed);
}

Translation Translate(Nodes graph) {
  Translation translation;
  StandIns stand_ins;
  for (Cursor cursor(graph); !cursor.AtEnd(); cursor = cursor.Next()) {
    const Node& node = *cursor;
    MaybeStep step = StepIfPacked(node);
    if (!step.has_value() &&
        std::all_of(node.src, node.src + kMaxSources, IsPlainOrNull)) {
      step = LibraryStep(cursor, stand_ins);
      if (!step.has_value()) step = ExactStep(node);
    }
    if (!step.has_value()) {
      step = Step{&node, {}, nullptr};
      step->demands.is_opaque = true;
      if (!IsExact(node)) translation.caveats.insert(Describe(node));
    }
    if (step->caveat != nullptr) translation.caveats.insert(step->caveat);
    translation.steps.push_back(*std::move(step));
  }
  return translation;
}

}  // namespace narrowmm::llama_cpp
