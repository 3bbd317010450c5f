// Walking through a graph, and looking ahead for nodes to join.

#ifndef NARROWMM_LLAMA_CPP_CURSOR_H_
#define NARROWMM_LLAMA_CPP_CURSOR_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "narrowmm/llama_cpp/node.h"

namespace narrowmm::llama_cpp {

// In the order in which ggml would compute them.
using Nodes = absl::Span<const Node* const>;

// Stands at a node that ggml would compute: no view, and not empty.
class Cursor {
 public:
  // At the first.
  explicit Cursor(Nodes graph);

  bool AtEnd() const;
  const Node& operator*() const;
  const Node* operator->() const { return &**this; }
  Cursor Next() const;

  // Moves on and returns true if the next node is an `op`, and is all that
  // needs this one.
  bool Follow(Op op);

  // The nodes that read this one or its views, if it is sure that they are all.
  std::optional<std::vector<const Node*>> Readers() const;

 private:
  Cursor(Nodes graph, size_t first);

  Nodes graph_;
  size_t index_;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_CURSOR_H_
