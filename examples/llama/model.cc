#include "narrowmm/examples/llama/model.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "narrowmm/attention/attention.h"
#include "narrowmm/base/status.h"

namespace narrowmm::llama {
namespace {

using Rows = MatrixView<float>;

}  // namespace

// Takes chunks through the layers. Each matrix has a row for each token.
class Model::Pass {
 public:
  Pass(Model& model, Context* context) : model_(model), context_(context) {}

  absl::Status Run(absl::Span<const int> tokens, int64_t first_position) {
    positions_.resize(tokens.size());
    std::iota(positions_.begin(), positions_.end(), first_position);
    state_ = Shaped(state_values_, model_.embedding_.cols());
    normalized_ = Shaped(normalized_values_, state_.cols());
    for (int64_t i = 0; i < state_.rows(); ++i) {
      if (!model_.embedding_.Unpack(state_.Rows(i, 1), tokens[i]).ok()) {
        return Invalid("there is no token ", tokens[i]);
      }
    }
    for (Layer& layer : model_.layers_) {
      NARROWMM_RETURN_IF_ERROR(AddAttention(layer));
      NARROWMM_RETURN_IF_ERROR(AddFeedForward(layer));
    }
    return absl::OkStatus();
  }

  // Those that follow the last `rows` tokens.
  absl::StatusOr<std::vector<float>> Logits(int64_t rows) {
    const DenseWeights& output =
        model_.output_.rows() == 0 ? model_.embedding_ : model_.output_;
    state_ = state_.Rows(state_.rows() - rows, rows);
    normalized_ = normalized_.Rows(0, rows);
    NARROWMM_RETURN_IF_ERROR(Normalize(model_.output_norm_));
    std::vector<float> logits(rows * output.rows());
    NARROWMM_RETURN_IF_ERROR(
        Multiply(normalized_, output, {logits.data(), rows, output.rows()}));
    if (std::all_of(logits.begin(), logits.end(),
                    [](float logit) { return std::isfinite(logit); })) {
      return logits;
    }
    return Invalid("the model's values overflow, or it holds a NaN");
  }

 private:
  absl::Status AddAttention(Layer& layer) {
    NARROWMM_RETURN_IF_ERROR(Normalize(layer.attention_norm));
    NARROWMM_ASSIGN_OR_RETURN(const Rows queries, Project(layer.query, 0));
    NARROWMM_ASSIGN_OR_RETURN(const Rows keys, Project(layer.key, 1));
    NARROWMM_ASSIGN_OR_RETURN(const Rows values, Project(layer.value, 2));
    RopeOptions rope = model_.rope_;
    rope.frequency_factors = model_.frequency_factors_;
    for (const Rows heads : {queries, keys}) {
      NARROWMM_RETURN_IF_ERROR(Rope(heads, positions_, heads, rope, context_));
    }
    KvCache& cache = layer.cache;
    // A pass that failed may have left tokens behind.
    NARROWMM_RETURN_IF_ERROR(cache.Truncate(positions_.front()));
    if (const int64_t length = cache.length() + keys.rows();
        length > cache.shape().capacity) {
      NARROWMM_RETURN_IF_ERROR(cache.Reserve(2 * length));
    }
    NARROWMM_RETURN_IF_ERROR(cache.Append(keys, values, context_));
    NARROWMM_RETURN_IF_ERROR(Attend(queries, cache, queries, {}, context_));
    return AddToState(queries, layer.attention_out);
  }

  absl::Status AddFeedForward(const Layer& layer) {
    NARROWMM_RETURN_IF_ERROR(Normalize(layer.feed_forward_norm));
    NARROWMM_ASSIGN_OR_RETURN(const Rows gate, Project(layer.gate, 0));
    NARROWMM_ASSIGN_OR_RETURN(const Rows up, Project(layer.up, 1));
    NARROWMM_RETURN_IF_ERROR(
        ActivateGated(Activation::kSilu, gate, up, up, context_));
    return AddToState(up, layer.down);
  }

  absl::Status Normalize(const std::vector<float>& gains) {
    return RmsNorm(state_, normalized_, {gains, {}, model_.epsilon_}, context_);
  }

  absl::StatusOr<Rows> Project(const DenseWeights& weights, int place) {
    const Rows y = Shaped(projections_[place], weights.rows());
    NARROWMM_RETURN_IF_ERROR(Multiply(normalized_, weights, y));
    return y;
  }

  // The residual connection.
  absl::Status AddToState(Rows x, const DenseWeights& weights) {
    MatMulOptions options;
    options.epilogue.beta = 1;
    return Multiply(x, weights, state_, options);
  }

  absl::Status Multiply(Rows x, const DenseWeights& weights, Rows y,
                        MatMulOptions options = {}) {
    options.f32_activations = model_.f32_activations_;
    return MatMul(x, weights, y, options, context_);
  }

  Rows Shaped(std::vector<float>& values, int64_t cols) const {
    values.resize(std::max(values.size(), positions_.size() * cols));
    return {values.data(), static_cast<int64_t>(positions_.size()), cols};
  }

  Model& model_;
  Context* context_;
  std::vector<int32_t> positions_;
  std::vector<float> state_values_, normalized_values_, projections_[3];
  Rows state_, normalized_;
};

absl::StatusOr<std::vector<float>> Model::Feed(absl::Span<const int> tokens,
                                               Context* context,
                                               int64_t chunk) {
  return FeedFor(1, tokens, context, chunk);
}

absl::StatusOr<std::vector<float>> Model::FeedForAllLogits(
    absl::Span<const int> tokens, Context* context) {
  const auto count = static_cast<int64_t>(tokens.size());
  return FeedFor(count, tokens, context, count);
}

absl::StatusOr<std::vector<float>> Model::FeedFor(int64_t wanted,
                                                  absl::Span<const int> tokens,
                                                  Context* context,
                                                  int64_t chunk) {
  if (tokens.empty()) return Invalid("there is no token to feed");
  if (chunk < 1) return Invalid("a chunk cannot have ", chunk, " tokens");
  const auto count = static_cast<int64_t>(tokens.size());
  Pass pass(*this, context);
  for (int64_t done = 0; done < count; done += chunk) {
    NARROWMM_RETURN_IF_ERROR(
        pass.Run(tokens.subspan(done, chunk), length_ + done));
  }
  NARROWMM_ASSIGN_OR_RETURN(std::vector<float> logits, pass.Logits(wanted));
  length_ += count;
  return logits;
}

int Greedy(absl::Span<const float> logits) {
  return static_cast<int>(std::max_element(logits.begin(), logits.end()) -
                          logits.begin());
}

}  // namespace narrowmm::llama
