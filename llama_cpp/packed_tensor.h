// A ggml tensor whose memory holds narrowmm's packed weights.

#ifndef NARROWMM_LLAMA_CPP_PACKED_TENSOR_H_
#define NARROWMM_LLAMA_CPP_PACKED_TENSOR_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ggml.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/llama_cpp/pages.h"

namespace narrowmm::llama_cpp {

// Whether narrowmm multiplies by weights of that type and width.
bool HasKernelFor(const ggml_tensor& weights);

// Whether weights for `op` belong in our buffers. That goes for some which are
// then not packed, since ggml would otherwise pack them for its own kernels.
bool ShouldHold(ggml_op op, const ggml_tensor& weights);

// The memory that the tensor needs, packed or not.
size_t BytesToHold(const ggml_tensor& tensor);

class PackedTensor {
 public:
  // The same channels of some consecutive matrices.
  struct Part {
    absl::Span<const DenseWeights> matrices;
    ChannelRange channels;
  };

  // Packs `source`, all of the tensor as ggml stores it, into tensor.data. If
  // narrowmm refuses it, for a scale that is not finite say, the result is
  // empty, and tensor.data is left for the caller to fill.
  static PackedTensor Pack(const ggml_tensor& tensor, absl::string_view source,
                           const MappedPages& pages);

  bool empty() const { return matrices_.empty(); }
  // Whether its products quantize their activations.
  bool is_blockwise() const { return is_blockwise_; }

  // Whether `view`, the tensor or a view of it, is made of whole rows, and each
  // of its matrices lies within one of the tensor's.
  bool HasRowsOf(const ggml_tensor& view) const;

  // For such a view, its matrix (i2, i3), and the tensor's later ones.
  Part PartOf(const ggml_tensor& view, int64_t i2, int64_t i3) const;

 private:
  std::vector<DenseWeights> matrices_;
  ggml_type type_ = GGML_TYPE_F32;
  bool is_blockwise_ = false;
  size_t row_bytes_ = 0;
  size_t matrix_bytes_ = 0;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_PACKED_TENSOR_H_
