// An encoder's weights, which no call changes.

#ifndef NARROWMM_MODELS_MODEL_H_
#define NARROWMM_MODELS_MODEL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/model_file.h"
#include "narrowmm/models/config.h"
#include "narrowmm/models/encoder.h"

namespace narrowmm::internal {

struct Linear {
  // Their outputs follow each other. Only a packed model gives more than one.
  std::vector<DenseWeights> parts;
  std::vector<float> bias;  // One for each output.
  // Whether the weights went through kernel.h's rotation, as x then must.
  bool is_rotated = false;

  int64_t outputs() const { return static_cast<int64_t>(bias.size()); }
};

struct Norm {
  std::vector<float> gains, bias;
};

// A row for each id.
struct Embeddings {
  int64_t rows() const {
    return values.empty() ? packed.rows()
                          : static_cast<int64_t>(values.size()) / width;
  }

  int64_t width = 0;
  // One of these two is empty.
  std::vector<float> values;
  DenseWeights packed;
};

struct EncoderLayer {
  Linear queries_keys_values, attention_out;
  Norm attention_norm;
  Linear up, down;
  Norm output_norm;
};

// After the pooling: a dense layer, or else scaling to a length of 1.
struct HeadStep {
  std::optional<Linear> dense;
  HeadActivation activation = HeadActivation::kNone;
};

struct EncoderModel {
  EncoderConfig config;
  std::vector<std::string> paths;
  std::vector<ModelFile> mapped;  // Those in which packed weights lie.
  int64_t width = 0;
  int64_t max_tokens = 0;
  int64_t dimensions = 0;

  Embeddings words, positions, types;
  Norm embedding_norm;
  // Empty, or for each head RelativeBiasSize(max_tokens) as kernel.h has them.
  std::vector<float> relative_bias;
  std::vector<EncoderLayer> layers;
  std::vector<HeadStep> head;
};

absl::StatusOr<EncoderModel> LoadEncoder(const std::string& folder,
                                         const EncoderOptions& options,
                                         Context* context);

}  // namespace narrowmm::internal

#endif  // NARROWMM_MODELS_MODEL_H_
