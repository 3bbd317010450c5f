#include "narrowmm/llama_cpp/placement.h"

#include <map>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/llama_cpp/buffer.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/packed_tensor.h"

namespace narrowmm::llama_cpp {
namespace {

// llama.cpp asks about it first for lookups, and again for a product if it is
// tied. It makes one tensor of the two if both go to the same buffer.
constexpr absl::string_view kEmbeddings = "token_embd.weight";

// Of the model that this thread is loading.
thread_local bool has_tied_embeddings = false;
thread_local bool must_leave_one = false;

// That goes for some which are then not packed, since ggml would otherwise pack
// them for its own kernels.
bool IsOurProduct(Op op, const Node& weights) {
  // Several matrices of floats may be a convolution's, which the model
  // reshapes.
  const bool are_halves =
      weights.type == Type::kF16 || weights.type == Type::kBf16;
  const bool is_product = op == Op::kMulMat ? weights.ne[2] == 1 || !are_halves
                                            : op == Op::kMulMatId;
  return is_product && HasKernelFor(weights);
}

}  // namespace

bool ShouldHold(const Node& use, const Node& tensor) {
  if (use.src[0] != &tensor) {
    // Holding a norm's gains shows that the plug-in is wanted, whatever types
    // the model's matrices have. F32 is not packed, as other types might be.
    return tensor.type == Type::kF32 && !std::exchange(must_leave_one, false);
  }
  if (tensor.name == kEmbeddings) has_tied_embeddings = use.op == Op::kMulMat;
  if (use.op != Op::kGetRows) {
    return use.src[1] != nullptr && use.src[1]->type == Type::kF32 &&
           IsOurProduct(use.op, tensor);
  }
  // whisper.cpp names no tensor, and its table is always tied.
  if ((tensor.name != kEmbeddings && !tensor.name.empty()) ||
      !IsWorthPacking(tensor)) {
    return false;
  }
  // Only by locking a tensor of its own does llama.cpp show that it wants the
  // weights locked, and the table may have been its last.
  must_leave_one = true;
  return true;
}

bool IsOnlyLookedUp(const Node& tensor) {
  return tensor.name == kEmbeddings && !has_tied_embeddings;
}

bool PackOnFirstUse(Nodes graph) {
  std::map<const Node*, bool> is_only_multiplied;
  for (Cursor node(graph); !node.AtEnd(); node = node.Next()) {
    for (int i = 0; i < kMaxSources; ++i) {
      if (node->src[i] == nullptr) continue;
      const Node& root = RootOf(*node->src[i]);
      // The cache is multiplied by too, but is written.
      if (root.buffer == nullptr || root.op != Op::kNone ||
          !absl::EndsWith(root.name, ".weight") ||
          root.buffer->HasTried(root)) {
        continue;
      }
      is_only_multiplied.try_emplace(&root, true).first->second &=
          i == 0 && IsOurProduct(node->op, root) && IsWorthPacking(root) &&
          CanUsePacked(*node);
    }
  }
  std::unique_ptr<ThreadPool> pool;
  for (const auto& [weights, should_pack] : is_only_multiplied) {
    if (!should_pack) continue;
    if (pool == nullptr) pool = std::make_unique<ThreadPool>(UsableCores());
    weights->buffer->Pack(*weights, *pool);
  }
  return pool != nullptr;
}

}  // namespace narrowmm::llama_cpp
