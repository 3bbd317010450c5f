// A BERT encoder that makes an embedding of each sentence. Its sums and
// functions are all narrowmm's, so an embedding has the same bits on every CPU,
// with any threads, and in any batch.

#ifndef NARROWMM_EXAMPLES_EMBED_ENCODER_H_
#define NARROWMM_EXAMPLES_EMBED_ENCODER_H_

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/attention/kv_cache.h"
#include "narrowmm/examples/embed/config.h"
#include "narrowmm/formats/dense_weights.h"

namespace narrowmm::embed {

// Token ids, with the model's own first and last tokens.
using Sentence = std::vector<int>;

enum class Precision { kInt8, kInt16, kFp16 };

struct Linear {
  DenseWeights weights;
  std::vector<float> bias;
  // Empty, or what multiplies each column of the input. See smoothing.h.
  std::vector<float> input_factors;
};

struct Norm {
  std::vector<float> gains, bias;
};

struct Layer {
  Linear queries_keys_values, attention_out;
  Norm attention_norm;
  Linear up, down;
  Norm output_norm;
};

struct Model {
  // From a Hugging Face folder. A setting, a module or a tensor that might
  // change the embeddings is applied, or else refused by name.
  static absl::StatusOr<Model> Load(const std::string& folder,
                                    Precision precision, Context* context);

  Config config;
  std::vector<std::string> paths;  // Of the files of tensors.
  int64_t width = 0;
  // A row of `width` for each. The positions' include that of token type 0.
  std::vector<float> words, positions;
  Norm embedding_norm;
  std::vector<Layer> layers;
};

// It keeps its memory from one call to the next, so each thread needs its own.
class Encoder {
 public:
  // Is shown the input of each `queries_keys_values` and each `up`.
  using Observer = std::function<void(const Linear&, MatrixView<const float>)>;

  // The model and the context must outlive it.
  Encoder(const Model& model, Context* context, Observer observer = nullptr)
      : model_(model), context_(context), observer_(std::move(observer)) {}

  // Writes an embedding to each row of `out`, which has a row for
  // each sentence and the model's width.
  absl::Status Embed(absl::Span<const Sentence> sentences,
                     MatrixView<float> out);

 private:
  using Rows = MatrixView<float>;

  absl::Status Check(absl::Span<const Sentence> sentences) const;
  absl::Status RunBatch(absl::Span<const Sentence> sentences, int64_t tokens,
                        Rows out);
  absl::Status LookUp(const Sentence& sentence, Rows state);
  absl::Status RunLayer(const Layer& layer,
                        absl::Span<const Sentence> sentences, Rows state);
  absl::Status AttendWithin(Rows projections);
  absl::Status Pool(Rows state, Rows out);
  absl::StatusOr<Rows> Project(Rows x, const Linear& linear,
                               Activation activation);
  absl::Status AddAndNormalize(Rows x, const Linear& linear, const Norm& norm,
                               Rows state);

  const Model& model_;
  Context* context_;
  Observer observer_;
  KvCache cache_;
  std::vector<float> state_, smoothed_, projections_;
};

}  // namespace narrowmm::embed

#endif  // NARROWMM_EXAMPLES_EMBED_ENCODER_H_
