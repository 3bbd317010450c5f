// A decoder for GGUF models of the Llama architecture. Every projection is a
// narrowmm MatMul; the rest is plain loops.

#ifndef NARROWMM_EXAMPLES_LLAMA_MODEL_H_
#define NARROWMM_EXAMPLES_LLAMA_MODEL_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/gguf.h"

namespace narrowmm::llama {

struct Layer {
  std::vector<float> attention_norm;
  DenseWeights query, key, value, attention_out;
  std::vector<float> feed_forward_norm;
  DenseWeights gate, up, down;
  // A row for each token so far.
  std::vector<float> keys, values;
};

class Model {
 public:
  // The result does not refer to the file.
  static absl::StatusOr<Model> Load(const Gguf& gguf);

  // Continues the text with `tokens`, and returns the logits for the next one.
  absl::StatusOr<std::vector<float>> Feed(absl::Span<const int> tokens,
                                          Context* context);

 private:
  class Rows;

  absl::Status AddAttention(Layer& layer, Rows& state, Context* context) const;
  absl::Status AddFeedForward(const Layer& layer, Rows& state,
                              Context* context) const;
  Rows Normalized(MatrixView<const float> x,
                  const std::vector<float>& gains) const;
  void Rotate(MatrixView<float> x) const;
  void Attend(const Layer& layer, int64_t head, MatrixView<const float> queries,
              MatrixView<float> out) const;

  int64_t heads_ = 0;
  int64_t head_size_ = 0;
  float epsilon_ = 0;
  std::vector<double>
      frequencies_;  // For each pair of a head's values that turns.
  DenseWeights embedding_;
  std::vector<Layer> layers_;
  std::vector<float> output_norm_;
  DenseWeights output_;  // Empty if the embedding serves.
  int64_t position_ = 0;
};

// The token with the largest logit.
int Greedy(absl::Span<const float> logits);

}  // namespace narrowmm::llama

#endif  // NARROWMM_EXAMPLES_LLAMA_MODEL_H_
