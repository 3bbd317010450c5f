#include "narrowmm/llama_cpp/host/proxies.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "narrowmm/llama_cpp/host/host.h"

namespace narrowmm::llama_cpp {
namespace {

// Says that a node's `extra` is a Stage. ggml's flags are low bits.
constexpr int32_t kIsProxy = 1 << 30;

}  // namespace

Proxies::Proxies(std::vector<Step> steps) : program_(std::move(steps)) {
  const Host& host = GetHost();
  const auto& tensor = host.layout.tensor;
  const size_t words = tensor.bytes / sizeof(void*);
  memory_.resize(program_.stages() * words);
  for (size_t i = 0; i < program_.stages(); ++i) {
    if (const Node* const opaque = program_.OpaqueNodeOf(i)) {
      nodes_.push_back(opaque->original);
      continue;
    }
    auto* const proxy = reinterpret_cast<ggml_tensor*>(&memory_[i * words]);
    // ggml wakes as many threads as its graph's operations can use.
    tensor.op(proxy) = program_.IsShared(i) ? host.shared_op : host.lone_op;
    std::fill_n(tensor.ne(proxy), kAxes, 1);
    tensor.flags(proxy) = host.computed_flag | kIsProxy;
    tensor.extra(proxy) = &stages_.emplace_back(Stage{&program_, i});
    nodes_.push_back(proxy);
  }
}

HostStruct Proxies::InPlaceOf(const ggml_cgraph* graph) {
  const auto& fields = GetLayout().graph;
  HostStruct copy = {};
  std::memcpy(&copy, graph, fields.bytes);
  fields.nodes(&copy) = nodes_.data();
  fields.n_nodes(&copy) = static_cast<int>(nodes_.size());
  return copy;
}

const Proxies::Stage* Proxies::StageOf(const ggml_tensor* node) {
  const auto& tensor = GetLayout().tensor;
  if ((tensor.flags(node) & kIsProxy) == 0) return nullptr;
  return static_cast<const Stage*>(tensor.extra(node));
}

}  // namespace narrowmm::llama_cpp
