#include "narrowmm/llama_cpp/host/trial.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "narrowmm/llama_cpp/host/buffer_type.h"
#include "narrowmm/llama_cpp/host/graph.h"
#include "narrowmm/llama_cpp/host/host.h"
#include "narrowmm/llama_cpp/host/names.h"
#include "narrowmm/llama_cpp/host/proxies.h"
#include "narrowmm/llama_cpp/tensors.h"
#include "narrowmm/llama_cpp/translate.h"

namespace narrowmm::llama_cpp {

bool Trial::Agree(Build build, double tolerance) {
  Trial stock(false);
  Trial ours(true);
  const std::vector<float> wanted = stock.Run(build(stock));
  const std::vector<float> got = ours.Run(build(ours));
  if (wanted.empty() || got.empty()) return false;
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    error += (got[i] - wanted[i]) * (got[i] - wanted[i]);
    size += wanted[i] * wanted[i];
  }
  return error <= tolerance * tolerance * size;
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): both sides draw the same.
Trial::Trial(bool is_ours)
    : is_ours_(is_ours),
      context_(GetHost().init({1 << 20, nullptr, false}), GetHost().free) {}

ggml_tensor* Trial::New(const Shape& shape, absl::string_view type) {
  return GetHost().new_tensor(*this, TypeNamed(type), kAxes, shape.data());
}

ggml_tensor* Trial::Values(const Shape& shape, absl::string_view type,
                           float low) {
  const Node tensor = ReadTensor(New(shape, type));
  std::uniform_real_distribution<float> draw(low, 1);
  std::vector<float> values(ElementsOf(tensor));
  for (float& value : values) value = draw(random_);
  GetHost().quantize_chunk(TypeNamed(type), values.data(), tensor.data, 0,
                           RowsOf(tensor), shape[0], nullptr);
  return tensor.original;
}

ggml_tensor* Trial::Weights(const Shape& shape, absl::string_view type) {
  const Node plain = ReadTensor(Values(shape, type));
  if (!is_ours_) return plain.original;
  const Host& host = GetHost();
  ggml_backend_buffer* const buffer =
      host.backend_buft_alloc_buffer(BufferType(), BytesToHold(plain));
  if (buffer == nullptr) return plain.original;
  buffers_.emplace_back(buffer, host.backend_buffer_free);
  host.set_no_alloc(*this, true);
  ggml_tensor* const weights = New(shape, type);
  host.set_no_alloc(*this, false);
  host.backend_tensor_alloc(buffer, weights,
                            host.backend_buffer_get_base(buffer));
  host.backend_tensor_set(weights, plain.data, 0, BytesOf(plain));
  return weights;
}

ggml_tensor* Trial::Indices(const Shape& shape, int start,
                            absl::string_view type) {
  const Node tensor = ReadTensor(New(shape, type));
  for (int i = 0; i < ElementsOf(tensor); ++i) {
    const int index = start - i % (start + 1);
    if (tensor.type == Type::kI64) {
      *At<int64_t>(tensor, i, 0) = index;
    } else {
      *At<int32_t>(tensor, i, 0) = index;
    }
  }
  return tensor.original;
}

std::vector<float> Trial::Run(ggml_tensor* result) {
  const Host& host = GetHost();
  ggml_cgraph* const graph = host.new_graph_custom(*this, 64, false);
  host.build_forward_expand(graph, result);
  const Owned<ggml_backend> backend(host.init_backend(host.cpu, nullptr),
                                    host.backend_free);
  // The host may yet fork, which OpenMP's threads would not survive.
  host.set_threads(backend.get(), 1);
  int32_t status = 0;
  if (is_ours_) {
    const Graph read(graph);
    for (const Node* const node : read.nodes()) {
      if (Misread(*node) != nullptr) return {};
    }
    Proxies proxies(Translate(read.nodes()).steps);
    status = host.backend_graph_compute(
        backend.get(), proxies.InPlaceOf(graph).As<ggml_cgraph>());
  } else {
    status = host.backend_graph_compute(backend.get(), graph);
  }
  if (status != 0) return {};
  const Node values = ReadTensor(result);
  return {At<float>(values, 0, 0), At<float>(values, ElementsOf(values), 0)};
}

}  // namespace narrowmm::llama_cpp
