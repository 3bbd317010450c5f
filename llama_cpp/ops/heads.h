// Tensors whose axes are a head's values, heads, tokens and sequences.

#ifndef NARROWMM_LLAMA_CPP_OPS_HEADS_H_
#define NARROWMM_LLAMA_CPP_OPS_HEADS_H_

#include <cstdint>

#include "narrowmm/base/matrix.h"
#include "narrowmm/llama_cpp/node.h"
#include "narrowmm/llama_cpp/step.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {

// Some heads, as a row for each token.
inline MatrixView<float> HeadsOf(const Node& tensor, Part heads, Part tokens,
                                 int64_t sequence) {
  return MatrixAlong(tensor, 2, At<float>(tensor, 0, heads.first, 0, sequence),
                     heads.count * tensor.ne[0])
      .Rows(tokens.first, tokens.count);
}

// Whether HeadsOf can give one head, or with `axes` at 2 any run of them.
inline bool HasHeads(const Node& tensor, int axes) {
  return IsDense(tensor, axes) &&
         StepsOver(tensor, 2, tensor.ne[0] * (axes == 2 ? tensor.ne[1] : 1));
}

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_OPS_HEADS_H_
