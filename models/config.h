// The settings in a Hugging Face folder.

#ifndef NARROWMM_MODELS_CONFIG_H_
#define NARROWMM_MODELS_CONFIG_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/models/architectures.h"
#include "narrowmm/models/encoder.h"

namespace narrowmm::internal {

enum class Pooling {
  kFirst,
  kMax,
  kMean,
  kSumOverRoot,   // The sum, over the root of the number of tokens.
  kWeightedMean,  // Token i counts i + 1 times.
  kLast,
};

// One of Sentence Transformers', after the pooling.
struct ModuleConfig {
  enum Kind { kDense, kNormalize };

  Kind kind;
  std::string folder;
  bool has_bias = true;
  HeadActivation activation = HeadActivation::kNone;
};

struct EncoderConfig {
  const Architecture* architecture = nullptr;
  std::string transformer_folder;
  int64_t layers = 0;
  int64_t heads = 0;
  float epsilon = 1e-12f;
  Activation activation = Activation::kNone;
  int64_t padding_token = 1;
  int64_t token_limit = INT64_MAX;

  bool lists_modules = false;
  // Their results follow each other.
  std::vector<Pooling> poolings;
  bool pools_prompt = true;
  std::vector<ModuleConfig> modules;
  int64_t most_dimensions = INT64_MAX;

  // For a classifier. Unless it is set, a single score gets a sigmoid.
  std::optional<HeadActivation> score_activation;

  std::vector<std::string> paths;  // Of the files that were read.
};

// Refuses, by name, any setting that the encoder would get wrong.
absl::StatusOr<EncoderConfig> ReadEncoderConfig(const std::string& folder,
                                                EncoderTask task);

}  // namespace narrowmm::internal

#endif  // NARROWMM_MODELS_CONFIG_H_
