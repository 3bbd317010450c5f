#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/benchmarks/harness.h"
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
}

}  // namespace narrowmm::bench
