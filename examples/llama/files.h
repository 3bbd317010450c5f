// The files that this folder's programs take.

#ifndef NARROWMM_EXAMPLES_LLAMA_FILES_H_
#define NARROWMM_EXAMPLES_LLAMA_FILES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "narrowmm/examples/llama/model.h"
#include "narrowmm/examples/llama/vocabulary.h"

namespace narrowmm::llama {

struct Loaded {
  Model model;
  Vocabulary vocabulary;
  std::vector<std::string> paths;  // Of all that was read.
};

// The GGUF model at `path`, as --weights and --f32_activations change it.
absl::StatusOr<Loaded> LoadFiles(const std::string& path);

}  // namespace narrowmm::llama

#endif  // NARROWMM_EXAMPLES_LLAMA_FILES_H_
