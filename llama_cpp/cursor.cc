#include "narrowmm/llama_cpp/cursor.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "ggml-impl.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

bool IsComputed(const ggml_tensor& node) {
  return (node.flags & GGML_TENSOR_FLAG_COMPUTE) != 0 &&
         node.op != GGML_OP_NONE && !OnlyViews(node) && ElementsOf(node) > 0;
}

}  // namespace

Cursor::Cursor(const ggml_cgraph& graph) : Cursor(graph, 0) {}

Cursor::Cursor(const ggml_cgraph& graph, int first)
    : graph_(&graph), index_(first) {
  while (!AtEnd() && !IsComputed(**this)) ++index_;
}

bool Cursor::AtEnd() const { return index_ >= graph_->n_nodes; }

ggml_tensor& Cursor::operator*() const { return *graph_->nodes[index_]; }

Cursor Cursor::Next() const { return {*graph_, index_ + 1}; }

bool Cursor::Follow(ggml_op op) {
  const Cursor next = Next();
  if (next.AtEnd() || next->op != op ||
      std::count(next->src, next->src + GGML_MAX_SRC, &**this) != 1 ||
      !ggml_node_has_n_uses(graph_, index_, 1)) {
    return false;
  }
  *this = next;
  return true;
}

std::optional<std::vector<const ggml_tensor*>> Cursor::Readers() const {
  // Some more than a layer has.
  constexpr int kHorizon = 256;
  if ((*this)->view_src != nullptr) return std::nullopt;
  std::vector<const ggml_tensor*> aliases;
  std::vector<const ggml_tensor*> readers;
  int64_t uses_left = 0;
  for (int i = index_; i < std::min(graph_->n_nodes, index_ + kHorizon); ++i) {
    const ggml_tensor& node = *graph_->nodes[i];
    const int64_t uses = std::count_if(
        node.src, node.src + GGML_MAX_SRC, [&](const ggml_tensor* source) {
          return std::count(aliases.begin(), aliases.end(), source) > 0;
        });
    uses_left -= uses;
    if (i == index_ || (uses > 0 && OnlyViews(node))) {
      if ((node.flags & GGML_TENSOR_FLAG_OUTPUT) != 0) break;
      aliases.push_back(&node);
      uses_left += ggml_node_get_use_count(graph_, i);
    } else if (uses > 0 && IsComputed(node)) {
      readers.push_back(&node);
    }
    if (uses_left == 0) return readers;
  }
  return std::nullopt;
}

}  // namespace narrowmm::llama_cpp
