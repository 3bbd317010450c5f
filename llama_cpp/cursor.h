// Walking through a graph, and looking ahead for nodes to join.

#ifndef NARROWMM_LLAMA_CPP_CURSOR_H_
#define NARROWMM_LLAMA_CPP_CURSOR_H_

#include <optional>
#include <vector>

#include "ggml.h"

namespace narrowmm::llama_cpp {

// Stands at a node that ggml would compute: no view, and not empty.
class Cursor {
 public:
  // At the first.
  explicit Cursor(const ggml_cgraph& graph);

  bool AtEnd() const;
  ggml_tensor& operator*() const;
  ggml_tensor* operator->() const { return &**this; }
  Cursor Next() const;

  // Moves on and returns true if the next node is an `op`, and is all that
  // needs this one.
  bool Follow(ggml_op op);

  // The nodes that read this one or its views, if it is sure that they are all.
  std::optional<std::vector<const ggml_tensor*>> Readers() const;

 private:
  Cursor(const ggml_cgraph& graph, int first);

  const ggml_cgraph* graph_;
  int index_;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_CURSOR_H_
