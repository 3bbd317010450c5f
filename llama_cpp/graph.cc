#include "narrowmm/llama_cpp/graph.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "ggml-backend-impl.h"
#include "ggml-impl.h"
#include "narrowmm/llama_cpp/buffer_type.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

// Says that a node's `extra` is an AttentionNode. ggml's flags are low bits.
constexpr int32_t kIsAttention = 1 << 30;

float Parameter(const ggml_tensor& node, int index) {
  return __builtin_bit_cast(float, node.op_params[index]);
}

// Whether it has no more than so many.
bool HasSources(const ggml_tensor& node, int count) {
  return std::all_of(
      node.src + count, node.src + GGML_MAX_SRC,
      [](const ggml_tensor* source) { return source == nullptr; });
}

std::optional<AttentionNode> ReadFlash(const ggml_tensor& node) {
  if (!HasSources(node, 6)) return std::nullopt;
  return AttentionNode{&node,
                       node.src[0],
                       node.src[1],
                       node.src[2],
                       node.src[3],
                       node.src[4],
                       node.src[5],
                       Parameter(node, 0),
                       Parameter(node, 1),
                       Parameter(node, 2)};
}

// Walks back through nodes that each feed the next alone. Nothing else may run
// between them, since it could overwrite the operands of the first.
class Chain {
 public:
  Chain(const ggml_cgraph& graph, int last) : graph_(graph), index_(last) {}

  // Returns `source` if it is the node before, and of that kind.
  const ggml_tensor* Take(const ggml_tensor* source, ggml_op op) {
    int index = index_ - 1;
    while (index >= 0 && OnlyViews(*graph_.nodes[index])) --index;
    if (index < 0 || graph_.nodes[index] != source || source->op != op ||
        !ggml_node_has_n_uses(&graph_, index, 1)) {
      return nullptr;
    }
    index_ = index;
    return taken_.emplace_back(graph_.nodes[index]);
  }

  // The same for a SCALE that adds nothing.
  const ggml_tensor* TakeFactor(const ggml_tensor* source) {
    return Parameter(*source, 1) == 0 ? Take(source, GGML_OP_SCALE) : nullptr;
  }

  const std::vector<ggml_tensor*>& taken() const { return taken_; }

 private:
  const ggml_cgraph& graph_;
  int index_;
  std::vector<ggml_tensor*> taken_;
};

// Without flash attention, llama.cpp has
//
//   MUL_MAT(values, SOFT_MAX(scores, mask, sinks))
//
// whose scores are MUL_MAT(keys, queries), or SCALE(tanh(SCALE(that))).
std::optional<AttentionNode> ReadChain(const ggml_tensor& last, Chain& chain) {
  const ggml_tensor* const softmax = chain.Take(last.src[1], GGML_OP_SOFT_MAX);
  if (softmax == nullptr || !HasSources(*softmax, 3)) return std::nullopt;
  const ggml_tensor* scores = softmax->src[0];
  float scale = Parameter(*softmax, 0);
  float soft_cap = 0;
  if (const ggml_tensor* const outer = chain.TakeFactor(scores)) {
    const ggml_tensor* const tanh = chain.Take(outer->src[0], GGML_OP_UNARY);
    if (tanh == nullptr || tanh->op_params[0] != GGML_UNARY_OP_TANH) {
      return std::nullopt;
    }
    const ggml_tensor* const inner = chain.TakeFactor(tanh->src[0]);
    soft_cap = scale * Parameter(*outer, 0);
    if (inner == nullptr || soft_cap == 0) return std::nullopt;
    scale = soft_cap * Parameter(*inner, 0);
    scores = inner->src[0];
  }
  // A product's second parameter is a hint that changes what it computes.
  if (chain.Take(scores, GGML_OP_MUL_MAT) == nullptr ||
      scores->op_params[1] != 0 || last.op_params[1] != 0) {
    return std::nullopt;
  }
  return AttentionNode{&last,       scores->src[1],  scores->src[0],
                       last.src[0], softmax->src[1], softmax->src[2],
                       nullptr,     scale,           Parameter(*softmax, 1),
                       soft_cap};
}

// Marks the nodes that the plug-in takes, for as long as it lives.
class Marks {
 public:
  explicit Marks(const ggml_cgraph& graph) {
    for (int i = 0; i < graph.n_nodes; ++i) {
      ggml_tensor& node = *graph.nodes[i];
      if ((node.flags & GGML_TENSOR_FLAG_COMPUTE) == 0) continue;
      Chain chain(graph, i);
      const std::optional<AttentionNode> attention =
          node.op == GGML_OP_FLASH_ATTN_EXT ? ReadFlash(node)
          : node.op == GGML_OP_MUL_MAT      ? ReadChain(node, chain)
                                            : std::nullopt;
      if (!attention.has_value() || PackedOf(attention->keys) != nullptr ||
          PackedOf(attention->values) != nullptr || !CanCompute(*attention)) {
        continue;
      }
      Mark(node, node.flags | kIsAttention, &found_.emplace_back(*attention));
      for (ggml_tensor* const inner : chain.taken()) {
        Mark(*inner, inner->flags & ~GGML_TENSOR_FLAG_COMPUTE, inner->extra);
      }
    }
  }

  ~Marks() {
    for (const auto& [node, flags, extra] : before_) {
      node->flags = flags;
      node->extra = extra;
    }
  }

  Marks(const Marks&) = delete;
  Marks& operator=(const Marks&) = delete;

 private:
  struct State {
    ggml_tensor* node;
    int32_t flags;
    void* extra;
  };

  void Mark(ggml_tensor& node, int32_t flags, void* extra) {
    before_.push_back({&node, std::exchange(node.flags, flags),
                       std::exchange(node.extra, extra)});
  }

  std::deque<AttentionNode> found_;
  std::vector<State> before_;
};

// ggml's own functions.
decltype(ggml_backend_device_i::init_backend) init_backend;
std::atomic<decltype(ggml_backend_i::graph_compute)> graph_compute;

ggml_status ComputeGraph(ggml_backend_t backend, ggml_cgraph* graph) {
  // Without repacking there is no such buffer, which turns all of the plug-in
  // off.
  if (!HasBuffers()) return graph_compute.load()(backend, graph);
  const Marks marks(*graph);
  return graph_compute.load()(backend, graph);
}

ggml_backend_t InitBackend(ggml_backend_dev_t device, const char* parameters) {
  ggml_backend* const backend = init_backend(device, parameters);
  if (backend != nullptr) {
    graph_compute = std::exchange(backend->iface.graph_compute, ComputeGraph);
  }
  return backend;
}

}  // namespace

void WatchGraphs(ggml_backend_dev_t cpu) {
  init_backend = std::exchange(cpu->iface.init_backend, InitBackend);
}

const AttentionNode* AttentionAt(const ggml_tensor& node) {
  return (node.flags & kIsAttention) != 0
             ? static_cast<const AttentionNode*>(node.extra)
             : nullptr;
}

}  // namespace narrowmm::llama_cpp
