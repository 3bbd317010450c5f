#include "narrowmm/benchmarks/dense.h"
#include "narrowmm/int4_block/int4_block.h"

namespace narrowmm::bench {

void AddJobs() {
  const auto packer = [](Int4Format format) {
    return [format](MatrixView<const float> weights) {
      return Int4Weights::Quantize(weights, format);
    };
  };
  AddDenseJobs("int4_b32", Limit::kByteProducts, packer({32}), BlockOptions());
  AddDenseJobs("int4_b128", Limit::kByteProducts, packer({128}),
               BlockOptions());
  AddDenseJobs("int4_f32", Limit::kFma, packer({32}),
               BlockOptions{{}, {}, {}, true});
  AddDenseJobs("int4_offset", Limit::kByteProducts,
               packer({32, Int4Form::kOffset}), BlockOptions());
}

}  // namespace narrowmm::bench
