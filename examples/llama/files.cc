#include "narrowmm/examples/llama/files.h"

#include <string>

#include "absl/flags/flag.h"
#include "absl/strings/match.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/model_file.h"

ABSL_FLAG(std::string, weights, "",
          "What `narrowmm pack --all` made of the model, to use in place of "
          "its own tensors.");
ABSL_FLAG(bool, f32_activations, false, "Leaves the activations unquantized.");

namespace narrowmm::llama {

absl::StatusOr<Loaded> LoadFiles(const std::string& path) {
  NARROWMM_ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Open(path));
  if (file.gguf() == nullptr) {
    return Invalid(Quoted(path), " is not a GGUF model");
  }
  NARROWMM_RETURN_IF_ERROR(file.completeness());
  ModelFile weights = file;
  if (const std::string packed = absl::GetFlag(FLAGS_weights);
      !packed.empty()) {
    NARROWMM_ASSIGN_OR_RETURN(weights, ModelFile::Open(packed));
    NARROWMM_RETURN_IF_ERROR(weights.completeness());
    // A missing output layer, for one, would pass for a tied one.
    for (const Tensor& tensor : file.tensors()) {
      const bool is_scale = absl::EndsWith(tensor.name, "scale");
      if (is_scale || weights.Find(tensor.name).ok()) continue;
      return Invalid(Quoted(packed), " lacks the tensor ", Quoted(tensor.name),
                     " of the model");
    }
  }
  Loaded loaded;
  loaded.paths = file.paths();
  loaded.paths.push_back(path);
  loaded.paths.insert(loaded.paths.end(), weights.paths().begin(),
                      weights.paths().end());
  NARROWMM_ASSIGN_OR_RETURN(loaded.model,
                            Model::Load(*file.gguf(), weights.tensors()));
  NARROWMM_ASSIGN_OR_RETURN(loaded.vocabulary, Vocabulary::Load(*file.gguf()));
  loaded.model.set_f32_activations(absl::GetFlag(FLAGS_f32_activations));
  return loaded;
}

}  // namespace narrowmm::llama
