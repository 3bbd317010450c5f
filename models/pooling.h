#ifndef NARROWMM_MODELS_POOLING_H_
#define NARROWMM_MODELS_POOLING_H_

#include <cstdint>

#include "narrowmm/base/matrix.h"
#include "narrowmm/models/config.h"

namespace narrowmm::internal {

// Makes one row of a text's states, leaving out the first `skipped`. A mean is
// one chain of sums in the order of the tokens.
void Pool(Pooling pooling, MatrixView<const float> states, int64_t skipped,
          float* out);

}  // namespace narrowmm::internal

#endif  // NARROWMM_MODELS_POOLING_H_
