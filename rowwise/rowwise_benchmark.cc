#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/benchmarks/harness.h"
#include "narrowmm/rowwise/pointwise.h"
#include "narrowmm/rowwise/rowwise.h"

namespace narrowmm::bench {
namespace {

struct Operands {
  MatrixView<const float> x;
  MatrixView<float> y;
  absl::Span<const float> gains;
  absl::Span<const int32_t> positions;
};

using Operation = std::function<absl::Status(const Operands&, Context*)>;

Job RowJob(const Operation& operation, int64_t rows, int64_t cols) {
  const auto x = SharedGaussians(rows, cols);
  const auto y = SharedMatrix<float>(rows, cols);
  const std::vector<float> gains(cols, 1.5f);
  std::vector<int32_t> positions(rows);
  std::iota(positions.begin(), positions.end(), 0);
  return {[=](Context* context) {
            return operation({x->view(), y->view(), gains, positions}, context);
          },
          0, Limit::kRead, 2 * rows * cols * int64_t{sizeof(float)}};
}

Operation Activating(Activation activation) {
  return [=](const Operands& o, Context* context) {
    return Activate(activation, o.x, o.y, context);
  };
}

Operation Applying(Function function) {
  return [=](const Operands& o, Context* context) {
    return Apply(function, o.x, o.y, context);
  };
}

Operation Turning(RopePairing pairing) {
  return [=](const Operands& o, Context* context) {
    return Rope(o.x, o.positions, o.y, {128, 128, pairing}, context);
  };
}

}  // namespace

void AddJobs() {
  const std::pair<std::string, Operation> operations[] = {
      {"rms_norm", [](const Operands& o,
                      Context* c) { return RmsNorm(o.x, o.y, {o.gains}, c); }},
      {"layer_norm",
       [](const Operands& o, Context* c) {
         return LayerNorm(o.x, o.y, {o.gains, o.gains}, c);
       }},
      {"softmax",
       [](const Operands& o, Context* c) { return Softmax(o.x, o.y, c); }},
      {"log_softmax",
       [](const Operands& o, Context* c) { return LogSoftmax(o.x, o.y, c); }},
      {"silu", Activating(Activation::kSilu)},
      {"gelu", Activating(Activation::kGelu)},
      {"gelu_tanh", Activating(Activation::kGeluTanh)},
      {"l2_norm",
       [](const Operands& o, Context* c) { return L2Norm(o.x, o.y, {}, c); }},
      {"exp", Applying(Function::kExp)},
      {"log", Applying(Function::kLog)},
      {"sigmoid", Applying(Function::kSigmoid)},
      {"softplus", Applying(Function::kSoftplus)},
      {"tanh", Applying(Function::kTanh)},
      {"scale_and_shift",
       [](const Operands& o, Context* c) {
         return ScaleAndShift(o.x, 2, 1, o.y, c);
       }},
      {"xielu",
       [](const Operands& o, Context* c) {
         return Xielu(o.x, {0.8f, 0.8f, 0.5f, -1e-6f}, o.y, c);
       }},
      {"clamped_swiglu",
       [](const Operands& o, Context* c) {
         return ClampedSwiglu(o.x, o.x, {7, 1.702f, 1}, o.y, c);
       }},
      {"rope_neighbours", Turning(RopePairing::kNeighbours)},
      {"rope_halves", Turning(RopePairing::kHalves)}};
  constexpr std::pair<int64_t, int64_t> kShapes[] = {
      {1, 4096}, {128, 384}, {512, 4096}};
  for (const auto& operation : operations) {
    for (const auto& shape : kShapes) {
      AddJob(
          absl::StrCat(operation.first, "/", shape.first, "x", shape.second),
          [=] { return RowJob(operation.second, shape.first, shape.second); });
    }
  }
  for (const int64_t experts : {32, 128, 512, 1024}) {
    AddJob(absl::StrCat("top_k/512x", experts), [=] {
      const auto order = SharedMatrix<int32_t>(512, experts);
      return RowJob(
          [=](const Operands& o, Context* c) {
            return TopK(o.x, SortOrder::kDescending, order->view(), c);
          },
          512, experts);
    });
  }
}

}  // namespace narrowmm::bench
