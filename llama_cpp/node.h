// A tensor of a graph, in a form that is the same for every version of ggml.
// host/ makes these, and the rest of the plug-in sees nothing else.

#ifndef NARROWMM_LLAMA_CPP_NODE_H_
#define NARROWMM_LLAMA_CPP_NODE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/strings/string_view.h"

struct ggml_tensor;

namespace narrowmm::llama_cpp {

class Buffer;
class PackedTensor;

constexpr int kAxes = 4;
constexpr int kMaxSources = 16;
constexpr int kMaxParameters = 16;

// host/names.cc has ggml's names for them.
enum class Op {
  kNone,
  kView,
  // Also one with a source or a parameter that the plug-in does not know.
  kUnknown,

  // Kinds of operation that ggml computes.
  kArithmetic,
  kConversion,
  kExact,

  kArange,
  kArgsort,
  kConcat,
  kConvolution,
  kCopy,
  kDeltaRule,
  kExp,
  kFlashAttention,
  kGeglu,
  kGegluErf,
  kGegluQuick,
  kGelu,
  kGeluErf,
  kGetRows,
  kHadamard,  // A kMulMat whose weights are said to be that transform's.
  kL2Norm,
  kLog,
  kMean,
  kMul,
  kMulMat,
  kMulMatId,
  kNorm,
  kRmsNorm,
  kRope,
  kRopeBack,
  kScale,
  kScan,
  kSetRows,
  kSigmoid,
  kSilu,
  kSoftmax,
  kSoftplus,
  kStreams,
  kSumRows,
  kSwiglu,
  kSwigluClamp,
  kSwigluOai,
  kTanh,
  kTopK,
  kXielu,
};

enum class Type { kOther, kF32, kF16, kBf16, kQ8, kQ4, kI32, kI64 };

// There is one for each of the host's types.
struct Encoding {
  size_t BytesFor(int64_t values) const { return values / block * block_bytes; }

  Type type;
  std::string name;  // As GGUF has it, such as "Q4_K".
  int64_t block;
  size_t block_bytes;
  void (*to_float)(const void* blocks, float* values, int64_t count);
};

struct Node {
  // These mean what they do in ggml.
  Op op;
  Type type;
  int64_t ne[kAxes];
  size_t nb[kAxes];
  int32_t op_params[kMaxParameters];
  const Node* src[kMaxSources];
  const Node* view_src;
  size_t view_offs;
  void* data;
  absl::string_view name;

  const char* op_name;
  const Encoding* encoding;
  bool is_computed;  // A graph may have nodes that are switched off.
  // How many nodes have it as a source, even in another device's part of the
  // graph. It is -1 if the program may read it too.
  int uses;

  // These three are of the tensor that it is or views.
  Buffer* buffer;              // Null unless it is the plug-in's.
  const PackedTensor* packed;  // Or null.
  bool is_plain;               // Whether `data` has it in ggml's layout.

  ggml_tensor* original;
  // Has ggml's own function compute a thread's part, if there is one that takes
  // no barrier and no work memory on a node that IsExact.
  std::function<void(int thread, int threads)> forward;
};

// The tensor that `tensor` is or views.
inline const Node& RootOf(const Node& tensor) {
  return tensor.view_src != nullptr ? *tensor.view_src : tensor;
}
const Node& RootOf(Node&&) = delete;

// From its first byte to its last, in ggml's layout.
size_t BytesOf(const Node& tensor);

// ggml's interfaces have no way to return an error.
[[noreturn]] void Abort(const Node& tensor, absl::string_view reason);

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_NODE_H_
