#include "narrowmm/llama_cpp/host/graph.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "narrowmm/llama_cpp/buffer.h"
#include "narrowmm/llama_cpp/host/buffer_type.h"
#include "narrowmm/llama_cpp/host/host.h"
#include "narrowmm/llama_cpp/host/names.h"

namespace narrowmm::llama_cpp {
namespace {

absl::Span<ggml_tensor* const> NodesOf(const ggml_cgraph* graph) {
  const auto& fields = GetLayout().graph;
  return {fields.nodes(graph), static_cast<size_t>(fields.n_nodes(graph))};
}

// It is 0 unless the host says by it that a graph is the same as before.
uint64_t UidOf(const ggml_cgraph* graph) {
  const Field<uint64_t> uid = GetLayout().graph.uid;
  return uid.offset != 0 ? uid(graph) : 0;
}

// As Node::uses. ggml has no function for it. If it came to hash otherwise, the
// search would fail, and no nodes would be joined.
int UsesOf(const ggml_cgraph* graph, const ggml_tensor* node) {
  const Host& host = GetHost();
  const auto& fields = host.layout.graph;
  const size_t size = fields.size(graph);
  if ((host.layout.tensor.flags(node) & host.output_flag) != 0) return -1;
  for (size_t tries = 0; tries < size; ++tries) {
    const size_t i = ((reinterpret_cast<uintptr_t>(node) >> 4) + tries) % size;
    if ((fields.used(graph)[i / 32] >> i % 32 & 1) == 0) break;
    if (fields.keys(graph)[i] == node) return fields.use_counts(graph)[i];
  }
  return -1;
}

}  // namespace

Node ReadTensor(const ggml_tensor* tensor) {
  const auto& fields = GetLayout().tensor;
  Node node = {};
  node.original = const_cast<ggml_tensor*>(tensor);
  node.encoding = &EncodingOf(fields.type(tensor));
  node.type = node.encoding->type;
  std::copy_n(fields.ne(tensor), kAxes, node.ne);
  std::copy_n(fields.nb(tensor), kAxes, node.nb);
  node.data = fields.data(tensor);
  node.name = {fields.name(tensor),
               strnlen(fields.name(tensor), fields.name.count)};
  node.uses = -1;
  return node;
}

Graph::Graph(const ggml_cgraph* graph) : uid_(UidOf(graph)) {
  by_original_.reserve(2 * NodesOf(graph).size());
  for (const ggml_tensor* const node : NodesOf(graph)) {
    Add(node);
    nodes_.back()->uses = UsesOf(graph, node);
  }
  if (uid_ != 0) return;
  for (const Node& tensor : tensors_) {
    originals_.append(reinterpret_cast<const char*>(tensor.original),
                      GetLayout().tensor.bytes);
  }
}

Graph::Graph(const ggml_tensor* node) { Add(node); }

Node* Graph::Read(const ggml_tensor* tensor) {
  if (tensor == nullptr) return nullptr;
  Node*& known = by_original_[tensor];
  if (known != nullptr) return known;
  Node& node = *(known = &tensors_.emplace_back(ReadTensor(tensor)));
  ReadOperation(node);
  const Host& host = GetHost();
  const auto& fields = host.layout.tensor;
  node.is_computed =
      (fields.flags(tensor) & host.computed_flag) == host.computed_flag;
  node.view_src = Read(fields.view_src(tensor));
  node.view_offs = fields.view_offs(tensor);
  ggml_backend_buffer* const buffer = fields.buffer(tensor);
  if (node.view_src != nullptr) {
    node.buffer = node.view_src->buffer;
    node.packed = node.view_src->packed;
    node.is_plain = node.view_src->is_plain;
  } else if (IsOurs(buffer)) {
    node.buffer = ContentsOf(buffer);
    node.is_plain = true;
    if (node.buffer != nullptr) node.buffer->Describe(node);
  } else {
    node.is_plain = buffer == nullptr || host.backend_buffer_is_host(buffer);
  }
  return &node;
}

void Graph::Add(const ggml_tensor* tensor) {
  Node* const node = nodes_.emplace_back(Read(tensor));
  const ArrayField<ggml_tensor*> sources = GetLayout().tensor.src;
  for (size_t i = 0; i < sources.count; ++i) {
    node->src[i] = Read(sources(tensor)[i]);
  }
}

bool Graph::Matches(const ggml_cgraph* graph) const {
  if (uid_ != 0 || UidOf(graph) != 0) return UidOf(graph) == uid_;
  const auto now = NodesOf(graph);
  if (!std::equal(now.begin(), now.end(), nodes_.begin(), nodes_.end(),
                  [&](const ggml_tensor* original, const Node* node) {
                    return node->original == original &&
                           node->uses == UsesOf(graph, original);
                  })) {
    return false;
  }
  // Each is a node, or is named by an earlier one, and so still exists.
  const size_t bytes = GetLayout().tensor.bytes;
  const char* before = originals_.data();
  for (const Node& tensor : tensors_) {
    if (std::memcmp(tensor.original, before, bytes) != 0) return false;
    before += bytes;
  }
  return true;
}

}  // namespace narrowmm::llama_cpp
