// What each tensor of a model is for, as far as its name and shape tell.

#ifndef NARROWMM_CLI_ROLES_H_
#define NARROWMM_CLI_ROLES_H_

#include <vector>

#include "narrowmm/formats/tensor.h"

namespace narrowmm::cli {

enum class Role {
  kLinear,
  kExperts,
  kTokens,      // Token embeddings.
  kTiedTokens,  // Those that are the output layer too.
  kOutput,
  // These are small, or are no operand of a matrix product.
  kVectors,  // Biases, and the scales of another tensor's codes.
  kRouter,
  kConvolution,
  kTable,
  kOther,
};

// One for each tensor. Names are known as Hugging Face and GGUF spell them.
std::vector<Role> RolesOf(const std::vector<Tensor>& tensors);

// Whether a tensor has the shape of experts rather than of a convolution, which
// mostly has a short kernel for its last dimension.
bool HasExpertsShape(const Tensor& tensor, bool transposed);

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_ROLES_H_
