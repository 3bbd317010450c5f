// What ggml calls. The plug-in is an extra buffer type of the CPU back end, as
// ggml's own repacking is. A device of its own would split the graph, and bring
// a second pool of threads.

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "ggml-cpu/traits.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/buffer_type.h"
#include "narrowmm/llama_cpp/graph.h"
#include "narrowmm/llama_cpp/host.h"
#include "narrowmm/llama_cpp/program.h"
#include "narrowmm/llama_cpp/translate.h"

// ggml's are in a library that the plug-in does not link.
ggml::cpu::tensor_traits::~tensor_traits() = default;
ggml::cpu::extra_buffer_type::~extra_buffer_type() = default;

namespace narrowmm::llama_cpp {
namespace {

// Whether the loader is asking where to put them. The weights of llama.cpp's
// --fit pass have no data either, but their buffer is marked as theirs.
bool IsBeingPlaced(const ggml_tensor* weights) {
  return IsInOurBuffer(weights) && weights->data == nullptr &&
         RootOf(*weights).buffer->usage != GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

// ggml shows it every node, and does those that it declines.
class Backend final : public ggml::cpu::extra_buffer_type,
                      public ggml::cpu::tensor_traits {
 public:
  bool supports_op(ggml_backend_dev_t /*device*/,
                   const ggml_tensor* node) override {
    const ggml_tensor& weights = *node->src[0];
    if (IsBeingPlaced(&weights)) {
      return node->src[1] != nullptr && node->src[1]->type == GGML_TYPE_F32 &&
             ShouldHold(node->op, weights);
    }
    // Holding a norm's gains shows that the plug-in is wanted, whatever types
    // the model's matrices have. F32 is not packed, as other types might be.
    for (const ggml_tensor* const source : node->src) {
      if (IsBeingPlaced(source)) return source->type == GGML_TYPE_F32;
    }
    return Misread(*node) == nullptr;
  }

  tensor_traits* get_tensor_traits(const ggml_tensor* /*node*/) override {
    return this;
  }

  // Packed weights come by themselves from a program that plans its own graphs.
  bool work_size(int threads, const ggml_tensor* node, size_t& bytes) override {
    if (Program::IsProxy(*node)) {
      bytes = Program::WorkBytes(*node, threads);
      return true;
    }
    const std::optional<Step> step = StepIfPacked(*node);
    if (step.has_value()) bytes = WorkBytesAlone(*step, threads);
    return step.has_value();
  }

  bool compute_forward(ggml_compute_params* params,
                       ggml_tensor* node) override {
    if (Program::IsProxy(*node)) {
      Program::Run(*node, *params);
      return true;
    }
    const std::optional<Step> step = StepIfPacked(*node);
    if (step.has_value()) RunAlone(*step, *params);
    return step.has_value();
  }
};

absl::StatusOr<Isa> ChooseIsa() {
  const char* const name = std::getenv("NARROWMM_ISA");
  if (name == nullptr || *name == 0) {
    if (BestIsa() != Isa::kBaseline) return BestIsa();
    return absl::FailedPreconditionError(
        "this CPU has neither AVX2 nor Arm's dot product");
  }
  const absl::StatusOr<Isa> isa = IsaFromName(name);
  if (!isa.ok()) return Invalid("in NARROWMM_ISA, ", isa.status().message());
  if (IsSupported(*isa)) return *isa;
  return Invalid("NARROWMM_ISA is ", name, ", which this CPU cannot run");
}

absl::Status Install(const void* caller) {
  NARROWMM_ASSIGN_OR_RETURN(const Isa isa, ChooseIsa());
  NARROWMM_RETURN_IF_ERROR(ConnectToHost(caller, isa));
  const Host& host = GetHost();
  ggml_backend_buffer_type& type = BufferType();
  type.device = host.cpu;
  type.context = static_cast<ggml::cpu::extra_buffer_type*>(new Backend);
  auto& types = host.extra_buffer_types();
  types.insert(types.begin(), &type);
  if (*host.offered_buffer_types(host.cpu) == &type) {
    TakeGraphs(host.cpu);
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
