#include "narrowmm/examples/embed/encoder.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "narrowmm/attention/attention.h"
#include "narrowmm/base/status.h"
#include "narrowmm/reduce/reduce.h"
#include "narrowmm/rowwise/rowwise.h"

namespace narrowmm::embed {
namespace {

// Sentences go through the layers together, with no padding, until they have
// this many tokens. More would push the activations out of the cache.
constexpr int64_t kBatchTokens = 128;

MatrixView<float> Shaped(std::vector<float>& values, int64_t rows,
                         int64_t cols) {
  values.resize(std::max<size_t>(values.size(), rows * cols));
  return {values.data(), rows, cols};
}

// Calls body(index, that sentence's rows).
template <typename Body>
absl::Status ForEachSentence(absl::Span<const Sentence> sentences,
                             MatrixView<float> rows, const Body& body) {
  int64_t first = 0;
  for (size_t i = 0; i < sentences.size(); first += sentences[i++].size()) {
    NARROWMM_RETURN_IF_ERROR(body(i, rows.Rows(first, sentences[i].size())));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Encoder::Embed(absl::Span<const Sentence> sentences, Rows out) {
  const auto count = static_cast<int64_t>(sentences.size());
  if (out.rows() != count || out.cols() != model_.width) {
    return Invalid("the embeddings take ", count, " rows of ", model_.width);
  }
  NARROWMM_RETURN_IF_ERROR(Check(sentences));
  if (cache_.shape().heads == 0) {
    const int64_t heads = model_.config.heads;
    NARROWMM_ASSIGN_OR_RETURN(
        cache_, KvCache::Allocate({heads, model_.width / heads, 0}));
  }
  for (int64_t first = 0, end = 0; first < count; first = end) {
    int64_t tokens = 0;
    while (end < count && tokens < kBatchTokens) {
      tokens += sentences[end++].size();
    }
    NARROWMM_RETURN_IF_ERROR(RunBatch(sentences.subspan(first, end - first),
                                      tokens, out.Rows(first, end - first)));
  }
  return absl::OkStatus();
}

absl::Status Encoder::Check(absl::Span<const Sentence> sentences) const {
  const size_t longest = model_.positions.size() / model_.width;
  const int64_t words = model_.words.size() / model_.width;
  for (size_t i = 0; i < sentences.size(); ++i) {
    if (sentences[i].empty() || sentences[i].size() > longest) {
      return Invalid("sentence ", i + 1, " has ", sentences[i].size(),
                     " tokens, and the model takes from 1 to ", longest);
    }
    for (const int token : sentences[i]) {
      if (token < 0 || token >= words) {
        return Invalid("sentence ", i + 1, " has the token ", token,
                       ", and the model's are from 0 to ", words - 1);
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Encoder::RunBatch(absl::Span<const Sentence> sentences,
                               int64_t tokens, Rows out) {
  const Rows state = Shaped(state_, tokens, model_.width);
  NARROWMM_RETURN_IF_ERROR(ForEachSentence(
      sentences, state,
      [&](size_t i, Rows own) { return LookUp(sentences[i], own); }));
  for (const Layer& layer : model_.layers) {
    NARROWMM_RETURN_IF_ERROR(RunLayer(layer, sentences, state));
  }
  return ForEachSentence(sentences, state, [&](size_t i, Rows own) {
    return Pool(own, out.Rows(i, 1));
  });
}

absl::Status Encoder::LookUp(const Sentence& sentence, Rows state) {
  const int64_t width = model_.width;
  for (int64_t i = 0; i < state.rows(); ++i) {
    std::copy_n(&model_.words[sentence[i] * width], width, state.row(i));
  }
  const Norm& norm = model_.embedding_norm;
  const MatrixView<const float> positions(model_.positions.data(), state.rows(),
                                          width);
  return LayerNorm(state, state,
                   {norm.gains, norm.bias, model_.config.epsilon, positions},
                   context_);
}

absl::Status Encoder::RunLayer(const Layer& layer,
                               absl::Span<const Sentence> sentences,
                               Rows state) {
  NARROWMM_ASSIGN_OR_RETURN(
      const Rows projections,
      Project(state, layer.queries_keys_values, Activation::kNone));
  NARROWMM_RETURN_IF_ERROR(
      ForEachSentence(sentences, projections,
                      [&](size_t, Rows own) { return AttendWithin(own); }));
  NARROWMM_RETURN_IF_ERROR(AddAndNormalize(projections.Cols(0, model_.width),
                                           layer.attention_out,
                                           layer.attention_norm, state));
  NARROWMM_ASSIGN_OR_RETURN(const Rows hidden,
                            Project(state, layer.up, model_.config.activation));
  return AddAndNormalize(hidden, layer.down, layer.output_norm, state);
}

// The result replaces the queries.
absl::Status Encoder::AttendWithin(Rows projections) {
  const int64_t width = model_.width;
  NARROWMM_RETURN_IF_ERROR(cache_.Truncate(0));
  NARROWMM_RETURN_IF_ERROR(cache_.Reserve(projections.rows()));
  NARROWMM_RETURN_IF_ERROR(cache_.Append(projections.Cols(width, width),
                                         projections.Cols(2 * width, width),
                                         context_));
  const Rows queries = projections.Cols(0, width);
  return Attend(queries, cache_, queries, {/*causal=*/false}, context_);
}

absl::Status Encoder::Pool(Rows state, Rows out) {
  if (model_.config.pools_first_token) state = state.Rows(0, 1);
  const absl::Span<float> sums(out.data(), out.cols());
  if (!model_.config.normalizes) {
    return SumColumns(state, sums, {1 / static_cast<float>(state.rows())},
                      context_);
  }
  // Scaling to a length of 1 turns the sum into what the mean would give.
  NARROWMM_RETURN_IF_ERROR(SumColumns(state, sums, {}, context_));
  const std::vector<float> gains(out.cols(),
                                 1 / std::sqrt(static_cast<float>(out.cols())));
  return RmsNorm(out, out, {gains, {}, /*epsilon=*/0}, context_);
}

absl::StatusOr<Encoder::Rows> Encoder::Project(Rows x, const Linear& linear,
                                               Activation activation) {
  if (observer_) observer_(linear, x);
  if (!linear.input_factors.empty()) {
    const Rows smoothed = Shaped(smoothed_, x.rows(), x.cols());
    for (int64_t r = 0; r < x.rows(); ++r) {
      std::transform(x.row(r), x.row(r) + x.cols(), linear.input_factors.data(),
                     smoothed.row(r), std::multiplies<>());
    }
    x = smoothed;
  }
  const Rows y = Shaped(projections_, x.rows(), linear.weights.rows());
  DenseOptions options;
  options.epilogue.bias = linear.bias;
  options.epilogue.activation = activation;
  NARROWMM_RETURN_IF_ERROR(MatMul(x, linear.weights, y, options, context_));
  return y;
}

absl::Status Encoder::AddAndNormalize(Rows x, const Linear& linear,
                                      const Norm& norm, Rows state) {
  DenseOptions options;
  options.epilogue.bias = linear.bias;
  options.epilogue.beta = 1;
  NARROWMM_RETURN_IF_ERROR(MatMul(x, linear.weights, state, options, context_));
  return LayerNorm(state, state, {norm.gains, norm.bias, model_.config.epsilon},
                   context_);
}

}  // namespace narrowmm::embed
