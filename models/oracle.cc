#include "narrowmm/models/oracle.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

namespace narrowmm::test {
namespace {

Doubles Row(const RandomEncoder& model, const std::string& name,
            int64_t row = 0) {
  const RandomEncoder::Values& tensor = model[name];
  Doubles vector(tensor.cols);
  std::copy_n(&tensor.values[row * tensor.cols], tensor.cols, begin(vector));
  return vector;
}

Doubles Normalized(const RandomEncoder& model, const std::string& name,
                   const Doubles& x) {
  const double epsilon = model.shape().type == "distilbert" ? 1e-12 : 0.01;
  const auto size = static_cast<double>(x.size());
  const Doubles centered = x - x.sum() / size;
  return centered / std::sqrt((centered * centered).sum() / size + epsilon) *
             Row(model, name + ".weight") +
         Row(model, name + ".bias");
}

double RelativeBias(const RandomEncoder& model, int64_t query, int64_t key,
                    int64_t head) {
  if (model.shape().type != "mpnet") return 0;
  // The distances at which transformers starts a bucket.
  constexpr int kStarts[] = {0, 1,  2,  3,  4,  5,  6,  7,
                             8, 12, 16, 23, 32, 46, 64, 91};
  const int64_t bucket =
      std::upper_bound(kStarts, kStarts + 16, std::abs(key - query)) - kStarts -
      1;
  return Row(model, "encoder.relative_attention_bias.weight",
             bucket + (key > query ? 16 : 0))[head];
}

Doubles Mixed(const RandomEncoder& model, int64_t place, const Doubles& query,
              const std::vector<Doubles>& keys,
              const std::vector<Doubles>& values) {
  const int64_t size = model.shape().width / model.shape().heads;
  Doubles sums(query.size());
  Doubles weights(query.size());
  for (size_t t = 0; t < keys.size(); ++t) {
    Doubles terms = query * keys[t];
    for (int64_t h = 0; h < model.shape().heads; ++h) {
      const std::slice head(h * size, size, 1);
      terms[head] = std::exp(Doubles(terms[head]).sum() / std::sqrt(size) +
                             RelativeBias(model, place, t, h));
    }
    sums += terms * values[t];
    weights += terms;
  }
  return sums / weights;
}

std::vector<Doubles> Embedded(const RandomEncoder& model,
                              const std::vector<int32_t>& tokens,
                              const std::vector<int32_t>& types) {
  const std::string& type = model.shape().type;
  std::vector<Doubles> states;
  for (size_t i = 0; i < tokens.size(); ++i) {
    int64_t position = i;
    if (type == "roberta" || type == "mpnet") {
      const int64_t pads = std::count(tokens.begin(), tokens.begin() + i, 1);
      position = tokens[i] == 1 ? 1 : i - pads + 2;
    }
    Doubles x = Row(model, "embeddings.word_embeddings.weight", tokens[i]) +
                Row(model, "embeddings.position_embeddings.weight", position);
    if (type == "bert" || type == "roberta") {
      x += Row(model, "embeddings.token_type_embeddings.weight",
               type == "bert" && !types.empty() ? types[i] : 0);
    }
    states.push_back(Normalized(model, "embeddings.LayerNorm", x));
  }
  return states;
}

}  // namespace

Doubles Dense(const RandomEncoder& model, const std::string& name,
              const Doubles& x) {
  Doubles y = Row(model, name + ".bias");
  const float* weights = model[name + ".weight"].values.data();
  for (double& sum : y) {
    sum = std::inner_product(begin(x), end(x), weights, sum);
    weights += x.size();
  }
  return y;
}

std::vector<Doubles> LastStates(const RandomEncoder& model,
                                const std::vector<int32_t>& tokens,
                                const std::vector<int32_t>& types) {
  std::vector<Doubles> states = Embedded(model, tokens, types);
  for (int64_t layer = 0; layer < model.shape().layers; ++layer) {
    const auto dense = [&](RandomEncoder::Part part, const Doubles& x) {
      return Dense(model, model.NameOf(layer, part), x);
    };
    std::vector<Doubles> keys;
    std::vector<Doubles> values;
    for (const Doubles& x : states) {
      keys.push_back(dense(RandomEncoder::kKey, x));
      values.push_back(dense(RandomEncoder::kValue, x));
    }
    int64_t place = 0;
    for (Doubles& x : states) {
      const Doubles mixed =
          Mixed(model, place++, dense(RandomEncoder::kQuery, x), keys, values);
      x = Normalized(model, model.NameOf(layer, RandomEncoder::kOutNorm),
                     x + dense(RandomEncoder::kOut, mixed));
      Doubles hidden = dense(RandomEncoder::kUp, x);
      for (double& h : hidden) h *= std::erfc(-h / std::sqrt(2.0)) / 2;
      x = Normalized(model, model.NameOf(layer, RandomEncoder::kDownNorm),
                     x + dense(RandomEncoder::kDown, hidden));
    }
  }
  return states;
}

}  // namespace narrowmm::test
