// What ggml calls. The plug-in is an extra buffer type of the CPU back end, as
// ggml's own repacking is. A device of its own would split the graph, and bring
// a second pool of threads.

#include <cstddef>
#include <cstdio>
#include <string>

#include "absl/status/status.h"
#include "ggml-cpu/traits.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/buffer_type.h"
#include "narrowmm/llama_cpp/graph.h"
#include "narrowmm/llama_cpp/host.h"
#include "narrowmm/llama_cpp/products.h"
#include "narrowmm/llama_cpp/tensors.h"

// ggml's are in a library that the plug-in does not link.
ggml::cpu::tensor_traits::~tensor_traits() = default;
ggml::cpu::extra_buffer_type::~extra_buffer_type() = default;

namespace narrowmm::llama_cpp {
namespace {

// The first packed operand that ggml would take for one in its own layout.
const ggml_tensor* Misread(const ggml_tensor& node) {
  if (OnlyViews(node)) return nullptr;
  for (int i = 0; i < GGML_MAX_SRC && node.src[i] != nullptr; ++i) {
    const PackedTensor* const weights = PackedOf(node.src[i]);
    if (weights != nullptr && (i > 0 || !CanCompute(node, *weights))) {
      return node.src[i];
    }
  }
  return nullptr;
}

// Whether the loader is asking where to put them. The weights of llama.cpp's
// --fit pass have no data either, but their buffer is marked as theirs.
bool IsBeingPlaced(const ggml_tensor& weights) {
  return weights.data == nullptr && IsInOurBuffer(&weights) &&
         RootOf(weights).buffer->usage != GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

// ggml shows it every node, and does those that it declines.
class Backend final : public ggml::cpu::extra_buffer_type,
                      public ggml::cpu::tensor_traits {
 public:
  bool supports_op(ggml_backend_dev_t /*device*/,
                   const ggml_tensor* node) override {
    const ggml_tensor& weights = *node->src[0];
    if (!IsBeingPlaced(weights)) return Misread(*node) == nullptr;
    const bool is_product = node->op == GGML_OP_MUL_MAT
                                ? weights.ne[2] == 1
                                : node->op == GGML_OP_MUL_MAT_ID;
    return is_product && node->src[1]->type == GGML_TYPE_F32 &&
           IsWorthPacking(weights);
  }

  tensor_traits* get_tensor_traits(const ggml_tensor* /*node*/) override {
    return this;
  }

  bool work_size(int threads, const ggml_tensor* node, size_t& bytes) override {
    if (const ggml_tensor* weights = Misread(*node); weights != nullptr) {
      Abort(*weights,
            "the model uses it otherwise than it said, and it is packed");
    }
    if (const AttentionNode* const attention = AttentionAt(*node)) {
      const absl::StatusOr<size_t> needed = WorkBytes(*attention, threads);
      if (!needed.ok()) Abort(*node, needed.status().message());
      bytes = *needed;
      return true;
    }
    const PackedTensor* const weights = PackedOf(node->src[0]);
    if (weights == nullptr || OnlyViews(*node)) return false;
    const absl::StatusOr<size_t> needed = WorkBytes(*node, *weights, threads);
    if (!needed.ok()) Abort(*node->src[0], needed.status().message());
    bytes = *needed;
    return true;
  }

  bool compute_forward(ggml_compute_params* params,
                       ggml_tensor* node) override {
    if (const AttentionNode* const attention = AttentionAt(*node)) {
      const absl::Status status = Compute(*params, *attention);
      if (!status.ok()) Abort(*node, status.message());
      return true;
    }
    const PackedTensor* const weights = PackedOf(node->src[0]);
    if (weights == nullptr) return false;
    const absl::Status status = Compute(*params, *node, *weights);
    if (!status.ok()) Abort(*node->src[0], status.message());
    return true;
  }
};

absl::Status Install(const void* caller) {
  NARROWMM_RETURN_IF_ERROR(ConnectToHost(caller));
  if (BestIsa() == Isa::kBaseline) {
    return absl::FailedPreconditionError(
        "this CPU has neither AVX2 nor Arm's dot product");
  }
  const Host& host = GetHost();
  ggml_backend_buffer_type& type = BufferType();
  type.device = host.cpu;
  type.context = static_cast<ggml::cpu::extra_buffer_type*>(new Backend);
  auto& types = host.extra_buffer_types();
  types.insert(types.begin(), &type);
  if (*host.offered_buffer_types(host.cpu) == &type) {
    WatchGraphs(host.cpu);
    return absl::OkStatus();
  }
  types.erase(types.begin());
  return absl::FailedPreconditionError(
      "it must be loaded before the first model");
}

// A program may load its back ends more than once.
bool InstallOnce(const void* caller) {
  static const bool installed = [caller] {
    const absl::Status status = Install(caller);
    if (!status.ok()) {
      std::fprintf(stderr, "narrowmm is not used: %s.\n",
                   std::string(status.message()).c_str());
    }
    return status.ok();
  }();
  return installed;
}

ggml_backend_reg registration = {
    GGML_BACKEND_API_VERSION,
    {/*get_name=*/[](ggml_backend_reg_t) { return "narrowmm"; },
     /*get_device_count=*/[](ggml_backend_reg_t) -> size_t { return 0; },
     /*get_device=*/nullptr, /*get_proc_address=*/nullptr},
    /*context=*/nullptr};

}  // namespace
}  // namespace narrowmm::llama_cpp

// NOLINTBEGIN(readability-identifier-naming): ggml looks these up.

// On 0, ggml goes on without the plug-in.
extern "C" int ggml_backend_score() {
  return narrowmm::llama_cpp::InstallOnce(__builtin_return_address(0)) ? 1 : 0;
}

extern "C" ggml_backend_reg_t ggml_backend_init() {
  return narrowmm::llama_cpp::InstallOnce(__builtin_return_address(0))
             ? &narrowmm::llama_cpp::registration
             : nullptr;
}

// NOLINTEND(readability-identifier-naming)
