// The operations that only move values, or that round each result once. ggml
// computes them, but as steps, so that they can share a stage.

#include <algorithm>
#include <cmath>

#include "narrowmm/llama_cpp/host.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

bool IsF32OrF16(ggml_type type) {
  return type == GGML_TYPE_F32 || type == GGML_TYPE_F16;
}

bool IsExactUnary(int32_t function) {
  constexpr int32_t kExact[] = {
      GGML_UNARY_OP_ABS,       GGML_UNARY_OP_SGN,        GGML_UNARY_OP_NEG,
      GGML_UNARY_OP_STEP,      GGML_UNARY_OP_RELU,       GGML_UNARY_OP_FLOOR,
      GGML_UNARY_OP_CEIL,      GGML_UNARY_OP_ROUND,      GGML_UNARY_OP_TRUNC,
      GGML_UNARY_OP_HARDSWISH, GGML_UNARY_OP_HARDSIGMOID};
  return std::count(std::begin(kExact), std::end(kExact), function) > 0;
}

bool IsWhole(float value) { return value == std::floor(value); }

}  // namespace

bool IsExact(const ggml_tensor& node) {
  switch (node.op) {
    case GGML_OP_ADD:
    case GGML_OP_ADD_ID:
    case GGML_OP_SUB:
    case GGML_OP_MUL:
    case GGML_OP_DIV:
    case GGML_OP_SQR:
    case GGML_OP_SQRT:
    case GGML_OP_ACC:
      return IsF32OrF16(node.type) && IsF32OrF16(node.src[0]->type);
    // These add in order, and multiply nothing that they then add.
    case GGML_OP_SUM:
    case GGML_OP_CUMSUM:
    case GGML_OP_POOL_1D:
    case GGML_OP_POOL_2D:
    // A block's products are exact in f32, so no FMA can change its values.
    case GGML_OP_GET_ROWS:
    case GGML_OP_ARGMAX:
    case GGML_OP_CLAMP:
    case GGML_OP_CONCAT:
    case GGML_OP_DIAG:
    case GGML_OP_FILL:
    case GGML_OP_IM2COL:
    case GGML_OP_LEAKY_RELU:
    case GGML_OP_PAD:
    case GGML_OP_REPEAT:
    case GGML_OP_ROLL:
    case GGML_OP_SET:
    case GGML_OP_TRI:
      return true;
    case GGML_OP_CONT:
    case GGML_OP_CPY:
    case GGML_OP_DUP:
      return IsF32OrF16(node.type) || node.type == GGML_TYPE_BF16 ||
             node.type == GGML_TYPE_I32 || node.type == node.src[0]->type;
    case GGML_OP_SET_ROWS:
      return IsF32OrF16(node.type) && (node.src[0]->type == GGML_TYPE_F32 ||
                                       node.src[0]->type == node.type);
    case GGML_OP_ARANGE:
      return IsWhole(Parameter(node, 0)) && IsWhole(Parameter(node, 2));
    case GGML_OP_UNARY:
      return IsExactUnary(node.op_params[0]);
    case GGML_OP_GLU:
      return node.op_params[0] == GGML_GLU_OP_REGLU;
    // It goes by butterflies, in an order that no vector width changes.
    case GGML_OP_MUL_MAT:
      return node.op_params[1] == GGML_HINT_SRC0_IS_HADAMARD;
    default:
      return false;
  }
}

MaybeStep ExactStep(ggml_tensor& node) {
  const Host::Forward forward = GetHost().forwards[node.op];
  if (forward == nullptr || !IsExact(node)) return std::nullopt;
  // The result of SET_ROWS is all of the cache.
  const bool goes_by_source = node.op == GGML_OP_SET_ROWS;
  return SimpleStep(node, SourcesOf(node),
                    ElementsOf(goes_by_source ? *node.src[0] : node),
                    [forward, &node](const Thread& thread) {
                      ggml_compute_params params = {};
                      params.ith = thread.index;
                      params.nth = thread.count;
                      forward(&params, &node);
                      return absl::OkStatus();
                    });
}

}  // namespace narrowmm::llama_cpp
