#include "narrowmm/examples/embed/smoothing.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <vector>

#include "narrowmm/base/status.h"

namespace narrowmm::embed {
namespace {

// Tokens from all over the vocabulary.
Sentence MadeUpSentence(const Model& model) {
  const int64_t words = model.words.size() / model.width;
  const int64_t length =
      std::min<int64_t>(64, model.positions.size() / model.width);
  Sentence sentence(length);
  for (int64_t i = 0; i < length; ++i) sentence[i] = i * words / length;
  return sentence;
}

// The root leaves half of a column's excess to the weights.
std::vector<float> FactorsFor(MatrixView<const float> x) {
  std::vector<float> factors(x.cols());
  for (int64_t c = 0; c < x.cols(); ++c) {
    float peak = 0.01f;  // Another text may wake a column that is quiet here.
    for (int64_t r = 0; r < x.rows(); ++r) {
      peak = std::max(peak, std::fabs(x(r, c)));
    }
    factors[c] = 1 / std::sqrt(peak);
  }
  return factors;
}

}  // namespace

absl::StatusOr<std::vector<Smoothing>> ChooseSmoothing(const Model& model,
                                                       Context* context) {
  std::map<const Linear*, std::vector<float>> factors;
  Encoder encoder(model, context,
                  [&](const Linear& linear, MatrixView<const float> x) {
                    factors[&linear] = FactorsFor(x);
                  });
  std::vector<float> embedding(model.width);
  NARROWMM_RETURN_IF_ERROR(encoder.Embed({MadeUpSentence(model)},
                                         {embedding.data(), 1, model.width}));
  std::vector<Smoothing> smoothing;
  smoothing.reserve(model.layers.size());
  for (const Layer& layer : model.layers) {
    smoothing.push_back(
        {factors[&layer.queries_keys_values], factors[&layer.up]});
  }
  return smoothing;
}

}  // namespace narrowmm::embed
