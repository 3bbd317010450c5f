#include "narrowmm/examples/llama/model.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "narrowmm/internal/runtime/status.h"

namespace narrowmm::llama {
namespace {

float Dot(const float* a, const float* b, int64_t size) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

// With beta = 1 the product is added to y, which makes a residual connection.
DenseOptions AddToOutput() {
  DenseOptions options;
  options.epilogue.beta = 1;
  return options;
}

}  // namespace

// A row for each token being fed.
class Model::Rows {
 public:
  Rows(int64_t rows, int64_t cols)
      : values_(rows * cols), rows_(rows), cols_(cols) {}

  static absl::StatusOr<Rows> Product(Rows& x, const DenseWeights& weights,
                                      Context* context) {
    Rows y(x.rows_, weights.rows());
    NARROWMM_RETURN_IF_ERROR(MatMul(x.view(), weights, y.view(), {}, context));
    return y;
  }

  MatrixView<float> view() { return {values_.data(), rows_, cols_}; }
  std::vector<float>& values() { return values_; }

 private:
  std::vector<float> values_;
  int64_t rows_;
  int64_t cols_;
};

absl::StatusOr<std::vector<float>> Model::Feed(absl::Span<const int> tokens,
                                               Context* context) {
  if (tokens.empty()) {
    return absl::InvalidArgumentError("there is no token to feed");
  }
  const auto count = static_cast<int64_t>(tokens.size());
  Rows state(count, embedding_.cols());
  for (int64_t i = 0; i < count; ++i) {
    if (!embedding_.Unpack(state.view().Rows(i, 1), tokens[i]).ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("there is no token ", tokens[i]));
    }
  }
  for (Layer& layer : layers_) {
    NARROWMM_RETURN_IF_ERROR(AddAttention(layer, state, context));
    NARROWMM_RETURN_IF_ERROR(AddFeedForward(layer, state, context));
  }
  position_ += count;
  Rows last = Normalized(state.view().Rows(count - 1, 1), output_norm_);
  NARROWMM_ASSIGN_OR_RETURN(
      Rows logits,
      Rows::Product(last, output_.rows() == 0 ? embedding_ : output_, context));
  return std::move(logits.values());
}

absl::Status Model::AddAttention(Layer& layer, Rows& state,
                                 Context* context) const {
  Rows x = Normalized(state.view(), layer.attention_norm);
  NARROWMM_ASSIGN_OR_RETURN(Rows queries,
                            Rows::Product(x, layer.query, context));
  NARROWMM_ASSIGN_OR_RETURN(Rows keys, Rows::Product(x, layer.key, context));
  NARROWMM_ASSIGN_OR_RETURN(Rows values,
                            Rows::Product(x, layer.value, context));
  Rotate(queries.view());
  Rotate(keys.view());
  layer.keys.insert(layer.keys.end(), keys.values().begin(),
                    keys.values().end());
  layer.values.insert(layer.values.end(), values.values().begin(),
                      values.values().end());

  Rows mixed(x.view().rows(), heads_ * head_size_);
  Executor* const executor = context != nullptr ? context->executor() : nullptr;
  const int tasks = executor != nullptr ? executor->Concurrency() : 1;
  const auto task = [&](int first) {
    for (int64_t head = first; head < heads_; head += tasks) {
      Attend(layer, head, queries.view().Cols(head * head_size_, head_size_),
             mixed.view().Cols(head * head_size_, head_size_));
    }
  };
  tasks == 1 ? task(0) : executor->ParallelFor(tasks, task);
  return MatMul(mixed.view(), layer.attention_out, state.view(), AddToOutput(),
                context);
}

void Model::Attend(const Layer& layer, int64_t head,
                   MatrixView<const float> queries,
                   MatrixView<float> out) const {
  // Several heads may share their keys and values.
  const int64_t stride = layer.key.rows();
  const int64_t first = head / (heads_ * head_size_ / stride) * head_size_;
  const float scale = 1 / std::sqrt(static_cast<float>(head_size_));
  std::vector<float> scores;
  for (int64_t row = 0; row < queries.rows(); ++row) {
    const int64_t seen = position_ + row + 1;
    scores.resize(seen);
    for (int64_t t = 0; t < seen; ++t) {
      scores[t] = scale * Dot(queries.row(row), &layer.keys[t * stride + first],
                              head_size_);
    }
    const float largest = *std::max_element(scores.begin(), scores.end());
    float total = 0;
    for (float& score : scores) total += score = std::exp(score - largest);
    float* const sum = out.row(row);
    for (int64_t t = 0; t < seen; ++t) {
      const float share = scores[t] / total;
      const float* const value = &layer.values[t * stride + first];
      for (int64_t i = 0; i < head_size_; ++i) sum[i] += share * value[i];
    }
  }
}

absl::Status Model::AddFeedForward(const Layer& layer, Rows& state,
                                   Context* context) const {
  Rows x = Normalized(state.view(), layer.feed_forward_norm);
  NARROWMM_ASSIGN_OR_RETURN(Rows gate, Rows::Product(x, layer.gate, context));
  NARROWMM_ASSIGN_OR_RETURN(Rows up, Rows::Product(x, layer.up, context));
  std::transform(gate.values().begin(), gate.values().end(),
                 up.values().begin(), up.values().begin(),
                 [](float g, float u) { return g / (1 + std::exp(-g)) * u; });
  return MatMul(up.view(), layer.down, state.view(), AddToOutput(), context);
}

Model::Rows Model::Normalized(MatrixView<const float> x,
                              const std::vector<float>& gains) const {
  Rows y(x.rows(), x.cols());
  for (int64_t row = 0; row < x.rows(); ++row) {
    const float mean_square =
        Dot(x.row(row), x.row(row), x.cols()) / static_cast<float>(x.cols());
    const float scale = 1 / std::sqrt(mean_square + epsilon_);
    std::transform(
        gains.begin(), gains.end(), x.row(row), y.view().row(row),
        [scale](float gain, float value) { return value * scale * gain; });
  }
  return y;
}

// Turns neighbouring pairs of each head by angles that grow with the position.
void Model::Rotate(MatrixView<float> x) const {
  for (int64_t row = 0; row < x.rows(); ++row) {
    for (size_t pair = 0; pair < frequencies_.size(); ++pair) {
      const auto angle = static_cast<float>(
          static_cast<double>(position_ + row) * frequencies_[pair]);
      const float cos = std::cos(angle);
      const float sin = std::sin(angle);
      for (int64_t i = 2 * pair; i < x.cols(); i += head_size_) {
        const float a = x(row, i);
        const float b = x(row, i + 1);
        x(row, i) = a * cos - b * sin;
        x(row, i + 1) = a * sin + b * cos;
      }
    }
  }
}

int Greedy(absl::Span<const float> logits) {
  return static_cast<int>(std::max_element(logits.begin(), logits.end()) -
                          logits.begin());
}

}  // namespace narrowmm::llama
