#include "narrowmm/llama_cpp/host/extra_type.h"

#include <algorithm>
#include <cstddef>
#include <optional>

#include "narrowmm/llama_cpp/host/buffer_type.h"
#include "narrowmm/llama_cpp/host/graph.h"
#include "narrowmm/llama_cpp/host/host.h"
#include "narrowmm/llama_cpp/host/proxies.h"
#include "narrowmm/llama_cpp/placement.h"
#include "narrowmm/llama_cpp/translate.h"

namespace narrowmm::llama_cpp {

// ggml's classes tensor_traits and extra_buffer_type have these virtual
// functions, in this order. They are outside the unnamed namespace so that the
// compiler keeps them as they are declared.
class TensorTraits {
 public:
  virtual ~TensorTraits() = default;
  virtual bool WorkSize(int threads, const ggml_tensor* node, size_t& bytes);
  virtual bool ComputeForward(ggml_compute_params* params, ggml_tensor* node);
};

class ExtraType {
 public:
  virtual ~ExtraType() = default;
  virtual bool SupportsOp(ggml_backend_device* device, const ggml_tensor* node);
  virtual TensorTraits* TraitsOf(const ggml_tensor* /*node*/) {
    return &traits_;
  }

 private:
  TensorTraits traits_;
};

namespace {

ggml_backend_buffer* BufferOf(const ggml_tensor* tensor) {
  if (tensor == nullptr) return nullptr;
  const auto& fields = GetLayout().tensor;
  const ggml_tensor* const root = fields.view_src(tensor);
  return fields.buffer(root != nullptr ? root : tensor);
}

// Whether the loader is asking where to put it. The weights of llama.cpp's
// --fit pass have no data either, but their buffer is marked as theirs.
bool IsBeingPlaced(const Node* tensor) {
  if (tensor == nullptr || tensor->data != nullptr) return false;
  ggml_backend_buffer* const buffer = BufferOf(tensor->original);
  return IsOurs(buffer) &&
         GetHost().backend_buffer_get_usage(buffer) != kUsedForWeights;
}

// Packed weights come by themselves from a program that plans its own graphs.
// This calls use(their step), and returns whether `node` has one.
template <typename Use>
bool WithStepIfPacked(const ggml_tensor* node, const Use& use) {
  const ArrayField<ggml_tensor*> sources = GetLayout().tensor.src;
  if (std::none_of(sources(node), sources(node) + sources.count,
                   [](const ggml_tensor* x) { return IsOurs(BufferOf(x)); })) {
    return false;
  }
  const Graph graph(node);
  const std::optional<Step> step = StepIfPacked(*graph.nodes().front());
  if (step.has_value()) use(*step);
  return step.has_value();
}

}  // namespace

bool ExtraType::SupportsOp(ggml_backend_device* /*device*/,
                           const ggml_tensor* node) {
  const Graph graph(node);
  const Node& use = *graph.nodes().front();
  for (const Node* const source : use.src) {
    if (IsBeingPlaced(source)) return ShouldHold(use, *source);
  }
  return Misread(use) == nullptr;
}

bool TensorTraits::WorkSize(int threads, const ggml_tensor* node,
                            size_t& bytes) {
  if (const Proxies::Stage* const stage = Proxies::StageOf(node)) {
    bytes = stage->program->WorkBytes(threads);
    return true;
  }
  return WithStepIfPacked(
      node, [&](const Step& step) { bytes = WorkBytesAlone(step, threads); });
}

bool TensorTraits::ComputeForward(ggml_compute_params* params,
                                  ggml_tensor* node) {
  const auto& fields = GetLayout().compute_params;
  const Thread thread = {
      fields.ith(params),
      fields.nth(params),
      {static_cast<std::byte*>(fields.wdata(params)), fields.wsize(params)}};
  if (const Proxies::Stage* const stage = Proxies::StageOf(node)) {
    stage->program->Run(stage->index, thread);
    return true;
  }
  return WithStepIfPacked(node, [&](const Step& step) {
    RunAlone(step, thread,
             [&] { GetHost().barrier(fields.threadpool(params)); });
  });
}

void AddExtraType() {
  GetLayout().buffer_type.context(BufferType()) = new ExtraType;
  auto& types = GetHost().extra_buffer_types();
  types.insert(types.begin(), BufferType());
}

void RemoveExtraType() {
  auto& types = GetHost().extra_buffer_types();
  types.erase(types.begin());
}

bool IsExtraTypeOffered() {
  return *GetHost().offered_buffer_types(GetHost().cpu) == BufferType();
}

}  // namespace narrowmm::llama_cpp
