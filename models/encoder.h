// Transformer encoders that make a vector of each text: an embedding, or a
// classifier's scores. docs/encoders.md says which models they take.

#ifndef NARROWMM_MODELS_ENCODER_H_
#define NARROWMM_MODELS_ENCODER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {
namespace internal {
struct EncoderModel;
}  // namespace internal

enum class EncoderTask {
  kEmbed,     // Pooling, and then the folder's Dense and Normalize modules.
  kClassify,  // The head of a model for sequence classification, or reranker.
  kLogits,    // The same, without the activation that the folder asks for.
};

// Of the layers' products. A tensor that is packed already stays as it is.
enum class EncoderPrecision {
  // int16, but f32 for embeddings from a folder with no modules.json. A model
  // that was not trained for them can magnify a rounding error 500 times.
  kDefault,
  kInt16,
  kInt8,  // Faster, and less accurate.
  kFp16,  // Slower than int16, with activations that stay f32.
};

struct EncoderOptions {
  EncoderTask task = EncoderTask::kEmbed;
  EncoderPrecision precision = EncoderPrecision::kDefault;
  // A file of tensors to use in place of the folder's, such as a packed model.
  // That one stays mapped, and must not change while the encoder lives.
  std::string weights = {};
};

// A text, or a pair of texts, as the model's tokenizer gives it.
struct TokenizedText {
  // With the model's own first and last tokens.
  absl::Span<const int32_t> tokens;
  // Empty for all zeros, or one for each token. Only BERT has types, and the
  // other models ignore them.
  absl::Span<const int32_t> types = {};
  // How many tokens from the start belong to a prompt. Only a Pooling module
  // that leaves prompts out looks at it.
  int64_t prompt_tokens = 0;
};

// It is immutable, so threads may share it, and copies share the weights.
class Encoder {
 public:
  // From a Hugging Face folder. A setting, a module or a tensor that might
  // change the results is applied, or else refused by name.
  static absl::StatusOr<Encoder> Load(const std::string& folder,
                                      const EncoderOptions& options = {},
                                      Context* context = nullptr);

  // Writes each text's vector to a row of `out`, which has dimensions()
  // columns. Its bits depend on that text alone: not on the others, the CPU or
  // the executor. An invalid argument leaves `out` untouched.
  //
  // The context lends its executor and its instruction set. The call allocates
  // its own memory, for a few hundred tokens on each thread.
  absl::Status Encode(absl::Span<const TokenizedText> texts,
                      MatrixView<float> out, Context* context = nullptr) const;

  int64_t dimensions() const;
  // The most tokens that a text may have.
  int64_t max_tokens() const;
  // Where the folder tells a tokenizer to cut a text off: at most max_tokens().
  int64_t token_limit() const;
  // Of the files of settings and tensors that were read.
  const std::vector<std::string>& paths() const;

  // There is no move, which would leave an encoder with no model.
  Encoder(const Encoder&) = default;
  Encoder& operator=(const Encoder&) = default;

 private:
  explicit Encoder(std::shared_ptr<const internal::EncoderModel> model)
      : model_(std::move(model)) {}

  std::shared_ptr<const internal::EncoderModel> model_;
};

}  // namespace narrowmm

#endif  // NARROWMM_MODELS_ENCODER_H_
