#include "narrowmm/llama_cpp/translate.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "narrowmm/llama_cpp/buffer_type.h"
#include "narrowmm/llama_cpp/host.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

// The library's step for a node whose operands have ggml's layout.
MaybeStep LibraryStep(Cursor& cursor, StandIns& stand_ins) {
  const ggml_tensor& node = *cursor;
  switch (node.op) {
    case GGML_OP_MUL_MAT:
      // A product's second parameter is a hint that changes what it computes.
      if (node.op_params[1] != 0) return std::nullopt;
      if (MaybeStep attention = AttentionChainStep(cursor)) return attention;
      return UnpackedStep(node);
    case GGML_OP_MUL_MAT_ID:
      return UnpackedStep(node);
    case GGML_OP_FLASH_ATTN_EXT:
      return FlashAttentionStep(node);
    case GGML_OP_SET_ROWS:
      return CacheRowsStep(node);
    case GGML_OP_RMS_NORM:
    case GGML_OP_NORM:
    case GGML_OP_L2_NORM:
      return NormStep(cursor);
    case GGML_OP_SOFT_MAX:
      return SoftmaxStep(node);
    case GGML_OP_UNARY:
    case GGML_OP_LOG:
    case GGML_OP_SCALE:
      return PointwiseStep(node);
    case GGML_OP_GLU:
      return GatedStep(node);
    case GGML_OP_SUM_ROWS:
    case GGML_OP_MEAN:
      return SumStep(node);
    case GGML_OP_ARGSORT:
    case GGML_OP_TOP_K:
      return SortStep(node);
    case GGML_OP_ROPE:
    case GGML_OP_ROPE_BACK:
      return RopeStep(node);
    case GGML_OP_CONCAT:
      return WindowStep(cursor, stand_ins);
    case GGML_OP_SSM_CONV:
      return ConvolutionStep(cursor, stand_ins);
    case GGML_OP_GET_ROWS:
      return StateIndexStep(cursor, stand_ins);
    case GGML_OP_GATED_DELTA_NET:
      return DeltaRuleStep(cursor, stand_ins);
    case GGML_OP_SSM_SCAN:
      return ScanStep(cursor);
    case GGML_OP_DSV4_HC_PRE:
      return StreamsStep(node);
    default:
      return std::nullopt;
  }
}

// Such as "MUL_MAT on IQ2_XS".
std::string Describe(const ggml_tensor& node) {
  std::string text = GetHost().op_desc(&node);
  const ggml_tensor* const operands[] = {node.src[0], node.src[1], &node};
  for (const ggml_tensor* const operand : operands) {
    if (operand != nullptr && operand->type != GGML_TYPE_F32 &&
        operand->type != GGML_TYPE_I32 && operand->type != GGML_TYPE_I64) {
      return absl::StrCat(
          text, " on ",
          absl::AsciiStrToUpper(GetHost().type_name(operand->type)));
    }
  }
  return text;
}

}  // namespace

const ggml_tensor* Misread(const ggml_tensor& node) {
  if (OnlyViews(node)) return nullptr;
  for (int i = 0; i < GGML_MAX_SRC; ++i) {
    const PackedTensor* const weights = PackedOf(node.src[i]);
    if (weights != nullptr && (i > 0 || !CanCompute(node, *weights))) {
      return node.src[i];
    }
  }
  return nullptr;
}

std::optional<Step> StepIfPacked(const ggml_tensor& node) {
  if (const ggml_tensor* weights = Misread(node); weights != nullptr) {
    Abort(*weights,
          "the model uses it otherwise than it said, and it is packed");
  }
  const PackedTensor* const weights = PackedOf(node.src[0]);
  if (weights == nullptr || OnlyViews(node) || ElementsOf(node) == 0) {
    return std::nullopt;
  }
  return PackedStep(node, *weights);
}

Translation Translate(const ggml_cgraph& graph) {
  Translation translation;
  StandIns stand_ins;
  for (Cursor cursor(graph); !cursor.AtEnd(); cursor = cursor.Next()) {
    ggml_tensor& node = *cursor;
    MaybeStep step = StepIfPacked(node);
    if (!step.has_value() &&
        std::all_of(node.src, node.src + GGML_MAX_SRC, HasPlainLayout)) {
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
