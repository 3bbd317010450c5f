// A few columns of a norm's output are ten times as large as the others, and
// take most of a row's eight bits. So the product after the norm shrinks those
// columns of its input, and its weights grow to match. This is the idea of
// SmoothQuant.

#ifndef NARROWMM_EXAMPLES_EMBED_SMOOTHING_H_
#define NARROWMM_EXAMPLES_EMBED_SMOOTHING_H_

#include <vector>

#include "absl/status/statusor.h"
#include "narrowmm/examples/embed/encoder.h"

namespace narrowmm::embed {

// The input_factors of one layer.
struct Smoothing {
  std::vector<float> queries_keys_values, up;
};

// For each layer. The same columns are large whatever the text, so it runs the
// model on one made-up sentence. The result has the same bits on every CPU.
absl::StatusOr<std::vector<Smoothing>> ChooseSmoothing(const Model& model,
                                                       Context* context);

}  // namespace narrowmm::embed

#endif  // NARROWMM_EXAMPLES_EMBED_SMOOTHING_H_
