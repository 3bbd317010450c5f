// One of ggml's graphs, read into nodes.

#ifndef NARROWMM_LLAMA_CPP_HOST_GRAPH_H_
#define NARROWMM_LLAMA_CPP_HOST_GRAPH_H_

#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/types/span.h"
#include "narrowmm/llama_cpp/host/layout.h"
#include "narrowmm/llama_cpp/node.h"

namespace narrowmm::llama_cpp {

// What a tensor is by itself: no operation, sources, view or buffer.
Node ReadTensor(const ggml_tensor* tensor);

class Graph {
 public:
  explicit Graph(const ggml_cgraph* graph);
  // A node that comes without its graph.
  explicit Graph(const ggml_tensor* node);

  // The nodes point to each other.
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  absl::Span<Node* const> nodes() const { return nodes_; }

  // Whether reading `graph` would give the same, but for the buffers' contents.
  bool Matches(const ggml_cgraph* graph) const;

 private:
  // With what it views, but without its sources.
  Node* Read(const ggml_tensor* tensor);
  void Add(const ggml_tensor* tensor);

  std::deque<Node> tensors_;
  std::unordered_map<const ggml_tensor*, Node*> by_original_;
  std::vector<Node*> nodes_;
  uint64_t uid_ = 0;
  // Without a uid, the bytes of each tensor's original.
  std::string originals_;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_HOST_GRAPH_H_
