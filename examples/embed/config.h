// The settings in a Hugging Face folder.

#ifndef NARROWMM_EXAMPLES_EMBED_CONFIG_H_
#define NARROWMM_EXAMPLES_EMBED_CONFIG_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "narrowmm/base/dense_options.h"

namespace narrowmm::embed {

struct Config {
  int64_t layers = 0;
  int64_t heads = 0;
  float epsilon = 0;
  Activation activation = Activation::kNone;
  bool pools_first_token = false;
  bool normalizes = true;
};

// Refuses, by name, any setting that the encoder would get wrong.
absl::StatusOr<Config> ReadConfig(const std::string& folder);

}  // namespace narrowmm::embed

#endif  // NARROWMM_EXAMPLES_EMBED_CONFIG_H_
