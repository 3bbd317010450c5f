// A tensor's matrices as narrowmm's packed weights.

#ifndef NARROWMM_LLAMA_CPP_PACKED_TENSOR_H_
#define NARROWMM_LLAMA_CPP_PACKED_TENSOR_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/executor.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/llama_cpp/node.h"

namespace narrowmm::llama_cpp {

// Whether narrowmm multiplies by weights of that type and width.
bool HasKernelFor(const Node& weights);

// The memory that the tensor needs, packed or not.
size_t BytesToHold(const Node& tensor);

// Whether a tensor that is held gets packed.
bool IsWorthPacking(const Node& tensor);

// Whether `view`, a tensor or a view of one, is made of whole rows, and each of
// its matrices lies within one of the tensor's.
bool ViewsWholeRows(const Node& view);

class PackedTensor {
 public:
  // The same channels of some consecutive matrices.
  struct Part {
    // For a product with some of those channels.
    MatMulOptions OptionsFor(ChannelRange some) const;

    absl::Span<const DenseWeights> matrices;
    ChannelRange channels;
    bool is_bf16;
  };

  // Packs `source`, all of the tensor as ggml stores it, into BytesToHold at
  // `to`. It calls `done` on each piece of the source after reading it. If
  // narrowmm refuses any, for a scale that is not finite say, the result is
  // empty.
  static PackedTensor Pack(const Node& tensor, absl::string_view source,
                           char* to, Executor& executor,
                           absl::FunctionRef<void(absl::string_view)> done);

  // Whether that would succeed. It takes about as long, but little memory.
  static bool CanPack(const Node& tensor, absl::string_view source,
                      Executor& executor);

  bool empty() const { return matrices_.empty(); }
  // Whether its products quantize their activations.
  bool is_blockwise() const { return is_blockwise_; }

  // The matrix (i2, i3) of a view of whole rows, and the tensor's later ones.
  Part PartOf(const Node& view, int64_t i2, int64_t i3) const;

 private:
  std::vector<DenseWeights> matrices_;
  bool is_blockwise_ = false;
  size_t row_bytes_ = 0;
  size_t matrix_bytes_ = 0;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_PACKED_TENSOR_H_
