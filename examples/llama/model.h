// A decoder for GGUF models of the Llama architecture. All of its arithmetic is
// narrowmm's, so its logits have the same bits on every CPU, with any threads,
// and however the text is cut into chunks.

#ifndef NARROWMM_EXAMPLES_LLAMA_MODEL_H_
#define NARROWMM_EXAMPLES_LLAMA_MODEL_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/attention/kv_cache.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/gguf.h"
#include "narrowmm/rowwise/rowwise.h"

namespace narrowmm::llama {

inline constexpr int64_t kUsualChunk = 512;

struct Layer {
  std::vector<float> attention_norm;
  DenseWeights query, key, value, attention_out;
  std::vector<float> feed_forward_norm;
  DenseWeights gate, up, down;
  KvCache cache;
};

class Model {
 public:
  // The result does not refer to the file. A key or a tensor that might change
  // the logits is applied, or else refused by name.
  static absl::StatusOr<Model> Load(const Gguf& gguf);
  // With the keys of `gguf`, and tensors from anywhere.
  static absl::StatusOr<Model> Load(const Gguf& gguf,
                                    const std::vector<Tensor>& tensors);

  // Continues the text with `tokens`, `chunk` at a time, and returns the logits
  // for the next one. After an error the text is as it was.
  absl::StatusOr<std::vector<float>> Feed(absl::Span<const int> tokens,
                                          Context* context,
                                          int64_t chunk = kUsualChunk);

  // The same in one chunk, with the logits that follow each token in turn.
  absl::StatusOr<std::vector<float>> FeedForAllLogits(
      absl::Span<const int> tokens, Context* context);

  void Restart() { length_ = 0; }

  // See MatMulOptions::f32_activations.
  void set_f32_activations(bool f32) { f32_activations_ = f32; }

 private:
  class Pass;

  absl::StatusOr<std::vector<float>> FeedFor(int64_t wanted,
                                             absl::Span<const int> tokens,
                                             Context* context, int64_t chunk);

  bool f32_activations_ = false;
  float epsilon_ = 0;
  RopeOptions rope_;
  std::vector<float> frequency_factors_;
  DenseWeights embedding_;
  std::vector<Layer> layers_;
  std::vector<float> output_norm_;
  DenseWeights output_;  // Empty if the embedding serves.
  int64_t length_ = 0;
};

// The token with the largest logit.
int Greedy(absl::Span<const float> logits);

}  // namespace narrowmm::llama

#endif  // NARROWMM_EXAMPLES_LLAMA_MODEL_H_
