#include "narrowmm/llama_cpp/cursor.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

bool IsComputed(const Node& node) {
  return node.is_computed && node.op != Op::kNone && node.op != Op::kView &&
         ElementsOf(node) > 0;
}

}  // namespace

Cursor::Cursor(Nodes graph) : Cursor(graph, 0) {}

Cursor::Cursor(Nodes graph, size_t first) : graph_(graph), index_(first) {
  while (!AtEnd() && !IsComputed(**this)) ++index_;
}

bool Cursor::AtEnd() const { return index_ >= graph_.size(); }

const Node& Cursor::operator*() const { return *graph_[index_]; }

Cursor Cursor::Next() const { return {graph_, index_ + 1}; }

bool Cursor::Follow(Op op) {
  const Cursor next = Next();
  if (next.AtEnd() || next->op != op ||
      std::count(next->src, next->src + kMaxSources, &**this) != 1 ||
      (*this)->uses != 1 || (*this)->view_src != nullptr) {
    return false;
  }
  *this = next;
  return true;
}

std::optional<std::vector<const Node*>> Cursor::Readers() const {
  // Some more than a layer has.
  constexpr size_t kHorizon = 256;
  if ((*this)->view_src != nullptr) return std::nullopt;
  std::vector<const Node*> aliases;
  std::vector<const Node*> readers;
  int64_t uses_left = 0;
  for (size_t i = index_; i < std::min(graph_.size(), index_ + kHorizon); ++i) {
    const Node& node = *graph_[i];
    const int64_t uses = std::count_if(
        node.src, node.src + kMaxSources, [&](const Node* source) {
          return std::count(aliases.begin(), aliases.end(), source) > 0;
        });
    uses_left -= uses;
    if (i == index_ || (uses > 0 && node.op == Op::kView)) {
      if (node.uses < 0) break;
      aliases.push_back(&node);
      uses_left += node.uses;
    } else if (uses > 0 && IsComputed(node)) {
      readers.push_back(&node);
    }
    if (uses_left == 0) return readers;
  }
  return std::nullopt;
}

}  // namespace narrowmm::llama_cpp
