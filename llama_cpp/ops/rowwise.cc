// The operations in which a row of the result needs one row of each operand.

#include "narrowmm/rowwise/rowwise.h"

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <optional>

#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/ops/row_walk.h"
#include "narrowmm/llama_cpp/tensors.h"
#include "narrowmm/reduce/reduce.h"
#include "narrowmm/rowwise/pointwise.h"

namespace narrowmm::llama_cpp {
namespace {

using Pairs = RowWalk<2>;

// map(x, y, context) makes rows of `y` from those of `x`.
template <typename Map>
MaybeStep RowsStep(const Node& x, const Node& y, Pairs::Kind kind, Map map) {
  if (!IsDense(x, 1) || y.nb[0] != sizeof(float)) return std::nullopt;
  return SimpleStep(y, {&x}, ElementsOf(x),
                    [walk = Pairs({&x, &y}, kind), map](const Thread& thread) {
                      return walk.Run(thread, [&](const Pairs::Matrices& rows) {
                        return map(rows[0], rows[1], OwnContext());
                      });
                    });
}

template <typename Map>
MaybeStep ValuesStep(const Node& node, Map map) {
  return RowsStep(*node.src[0], node, Pairs::kPointwise, map);
}

MaybeStep ActivationStep(const Node& node, Activation activation) {
  return ValuesStep(
      node, [=](auto... rest) { return Activate(activation, rest...); });
}

MaybeStep FunctionStep(const Node& node, Function function) {
  return ValuesStep(node,
                    [=](auto... rest) { return Apply(function, rest...); });
}

// The other operand of `product`, if that is one row of gains for `norm`.
const Node* GainsOf(const Node& norm, const Node& product) {
  const Node& gains = *product.src[1];
  const bool fits = product.src[0] == &norm && IsDense(gains) &&
                    gains.ne[0] == norm.ne[0] && RowsOf(gains) == 1 &&
                    IsDense(product, 1) && !Overlap(gains, product) &&
                    IsSameOrApart(*norm.src[0], product);
  return fits ? &gains : nullptr;
}

// gated(gate, up, y, context). With one source, they are the halves of its
// rows.
template <typename Gated>
MaybeStep GateStep(const Node& node, Gated gated) {
  Node gate = *node.src[0];
  Node up = node.src[1] != nullptr ? *node.src[1] : gate;
  if (!IsDense(gate, 1) || !IsDense(up, 1) || !IsDense(node, 1)) {
    return std::nullopt;
  }
  if (node.src[1] == nullptr) {
    gate.ne[0] = up.ne[0] = node.ne[0];
    Node& second = node.op_params[1] != 0 ? gate : up;
    second.data = At<float>(second, node.ne[0], 0);
  }
  using Triples = RowWalk<3>;
  return SimpleStep(
      node, SourcesOf(node), ElementsOf(node),
      [walk = Triples({&gate, &up, &node}, Triples::kPointwise),
       gated](const Thread& thread) {
        return walk.Run(thread, [&](const Triples::Matrices& rows) {
          return gated(rows[0], rows[1], rows[2], OwnContext());
        });
      });
}

MaybeStep ActivatedGateStep(const Node& node, Activation activation) {
  return GateStep(
      node, [=](auto... rest) { return ActivateGated(activation, rest...); });
}

MaybeStep ClampedGateStep(const Node& node, SwigluParameters parameters) {
  if (!(parameters.limit >= 0)) return std::nullopt;
  return GateStep(node, [=](In gate, In up, Out y, Context* context) {
    return ClampedSwiglu(gate, up, parameters, y, context);
  });
}

}  // namespace

// A product with gains joins it. That is one multiplication either way, so the
// bits do not depend on whether it does.
MaybeStep NormStep(Cursor& cursor) {
  const Node& node = *cursor;
  const auto norm = node.op == Op::kRmsNorm ? RmsNorm
                    : node.op == Op::kNorm  ? LayerNorm
                                            : L2Norm;
  NormOptions options;
  options.epsilon = Parameter(node, 0);
  if (!(options.epsilon >= 0 && options.epsilon <= FLT_MAX)) {
    return std::nullopt;
  }
  Cursor product = cursor;
  const Node* const gains =
      product.Follow(Op::kMul) ? GainsOf(node, *product) : nullptr;
  if (gains != nullptr) {
    options.gains = absl::MakeSpan(At<const float>(*gains, 0, 0), gains->ne[0]);
  }
  MaybeStep step =
      RowsStep(*node.src[0], gains != nullptr ? *product : node,
               Pairs::kWholeRows, [=](In x, Out y, Context* context) {
                 return norm(x, y, options, context);
               });
  if (step.has_value() && gains != nullptr) {
    step->demands.reads.push_back(ExtentOf(*gains));
    cursor = product;
  }
  return step;
}

// One with a mask is over a cache's cells, and would vary with them even here.
MaybeStep SoftmaxStep(const Node& node) {
  if (node.src[1] != nullptr || node.src[2] != nullptr) return std::nullopt;
  return RowsStep(
      *node.src[0], node, Pairs::kWholeRows,
      [scale = Parameter(node, 0)](In x, Out y, Context* context) {
        if (scale == 1) return Softmax(x, y, context);
        NARROWMM_RETURN_IF_ERROR(ScaleAndShift(x, scale, 0, y, context));
        return Softmax(y, y, context);
      });
}

MaybeStep PointwiseStep(const Node& node) {
  if (node.type != Type::kF32) return std::nullopt;
  if (node.op == Op::kScale) {
    // Adding -0 changes no value, not even a zero.
    const float shift = Parameter(node, 1) != 0 ? Parameter(node, 1) : -0.0f;
    return ValuesStep(
        node, [=, scale = Parameter(node, 0)](In x, Out y, Context* context) {
          return ScaleAndShift(x, scale, shift, y, context);
        });
  }
  switch (node.op) {
    case Op::kSilu:
      return ActivationStep(node, Activation::kSilu);
    case Op::kGelu:
      return ActivationStep(node, Activation::kGeluTanh);
    case Op::kGeluErf:
      return ActivationStep(node, Activation::kGelu);
    case Op::kExp:
      return FunctionStep(node, Function::kExp);
    case Op::kLog:
      return FunctionStep(node, Function::kLog);
    case Op::kSigmoid:
      return FunctionStep(node, Function::kSigmoid);
    case Op::kSoftplus:
      return FunctionStep(node, Function::kSoftplus);
    case Op::kTanh:
      return FunctionStep(node, Function::kTanh);
    case Op::kXielu:
      return ValuesStep(node, [&node](In x, Out y, Context* context) {
        return Xielu(x,
                     {Parameter(node, 2), Parameter(node, 1),
                      Parameter(node, 3), Parameter(node, 4)},
                     y, context);
      });
    default:
      return std::nullopt;
  }
}

MaybeStep GatedStep(const Node& node) {
  switch (node.op) {
    case Op::kSwiglu:
      return ActivatedGateStep(node, Activation::kSilu);
    case Op::kGeglu:
      return ActivatedGateStep(node, Activation::kGeluTanh);
    case Op::kGegluErf:
      return ActivatedGateStep(node, Activation::kGelu);
    case Op::kGegluQuick:
      return ClampedGateStep(node, {INFINITY, 1.702f});
    case Op::kSwigluOai:
      return ClampedGateStep(node, {Parameter(node, 3), Parameter(node, 2), 1});
    case Op::kSwigluClamp:
      return ClampedGateStep(node, {Parameter(node, 3)});
    default:
      return std::nullopt;
  }
}

MaybeStep SumStep(const Node& node) {
  const auto cols = static_cast<float>(node.src[0]->ne[0]);
  const ReduceOptions options = {node.op == Op::kMean ? 1 / cols : 1};
  return RowsStep(*node.src[0], node, Pairs::kWholeRows,
                  [=](In x, Out y, Context* context) {
                    // One at a time, since a sum's bits may depend on its
                    // matrix's shape.
                    for (int64_t r = 0; r < x.rows(); ++r) {
                      NARROWMM_RETURN_IF_ERROR(SumRows(
                          x.Rows(r, 1), {y.row(r), 1}, options, context));
                    }
                    return absl::OkStatus();
                  });
}

// ggml leaves the order of equal values to the C++ library.
MaybeStep SortStep(const Node& node) {
  const SortOrder order = node.op == Op::kArgsort && node.op_params[0] == 0
                              ? SortOrder::kAscending
                              : SortOrder::kDescending;
  return RowsStep(*node.src[0], node, Pairs::kWholeRows,
                  [=](In x, Out y, Context* context) {
                    return TopK(x, order,
                                {reinterpret_cast<int32_t*>(y.data()), y.rows(),
                                 y.cols(), y.stride()},
                                context);
                  });
}

}  // namespace narrowmm::llama_cpp
