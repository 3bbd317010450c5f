// The tensor NAME.scale, which multiplies NAME.weight.

#ifndef NARROWMM_FORMATS_SCALES_H_
#define NARROWMM_FORMATS_SCALES_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm::internal {

// Sets the `scale` of each weight whose sibling is among the tensors.
void AttachScales(std::vector<Tensor>& tensors);

// Stands for the scale of a weight in a shard of a model whose other shards,
// which may have it, are missing. Reading it fails.
std::shared_ptr<const Tensor> MissingScale();

// One finite value, or one for each expert. Without a scale, that is 1.
absl::StatusOr<std::vector<float>> ReadScales(const Tensor& tensor);

// The `scale` for one expert of a tensor of three dimensions.
std::shared_ptr<const Tensor> ScaleOfExpert(const Tensor& tensor,
                                            int64_t expert);

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_SCALES_H_
