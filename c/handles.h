// What the opaque types of the C interface hold.

#ifndef NARROWMM_C_HANDLES_H_
#define NARROWMM_C_HANDLES_H_

#include <memory>
#include <vector>

#include "narrowmm/attention/kv_cache.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/executor.h"
#include "narrowmm/c/narrowmm.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/model_file.h"
#include "narrowmm/models/encoder.h"
#include "narrowmm/spmm/spmm.h"

// NOLINTBEGIN(readability-identifier-naming): these are C's names.
struct narrowmm_executor {
  std::unique_ptr<narrowmm::Executor> value;
};
struct narrowmm_context {
  narrowmm::Context value;
};
struct narrowmm_weights {
  narrowmm::DenseWeights value;
};
struct narrowmm_experts {
  std::vector<narrowmm::DenseWeights> value;
};
struct narrowmm_sparse {
  narrowmm::SparseWeights value;
};
struct narrowmm_kv_cache {
  narrowmm::KvCache value;
};
struct narrowmm_encoder {
  narrowmm::Encoder value;
};
struct narrowmm_file {
  narrowmm::ModelFile value;
  narrowmm_file* next = nullptr;  // For open_files.h.
};
// NOLINTEND(readability-identifier-naming)

namespace narrowmm::c {

// Null for null.
template <typename Handle>
auto* ValueOf(Handle* handle) {
  return handle != nullptr ? &handle->value : nullptr;
}

}  // namespace narrowmm::c

#endif  // NARROWMM_C_HANDLES_H_
