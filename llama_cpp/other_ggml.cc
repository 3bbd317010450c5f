// For decline_test: the pinned ggml, as a later version might change it. The
// plug-in finds these functions before ggml's own, since this library loads it.

#include <dlfcn.h>

#include <cstddef>
#include <cstring>
#include <string>

#include "ggml-backend-impl.h"
#include "ggml.h"

namespace {

const char* change = "";

bool Changes(const char* what) { return std::strcmp(change, what) == 0; }

}  // namespace

#define NARROWMM_REAL(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

const char* ggml_version() { return "9.9.9"; }

size_t ggml_tensor_overhead() {
  return NARROWMM_REAL(ggml_tensor_overhead)() + (Changes("tensors") ? 16 : 0);
}

ggml_tensor** ggml_graph_nodes(ggml_cgraph* cgraph) {
  return NARROWMM_REAL(ggml_graph_nodes)(cgraph) + (Changes("graphs") ? 1 : 0);
}

ggml_backend_dev_t ggml_backend_get_device(ggml_backend_t backend) {
  return Changes("tables") ? nullptr : backend->device;
}

// Two operations trade their meanings.
const char* ggml_op_desc(const ggml_tensor* t) {
  if (Changes("NORM") && t->op == GGML_OP_NORM) return "RMS_NORM";
  if (Changes("ROPE") && t->op == GGML_OP_ROPE) return "ROPE_BACK";
  return NARROWMM_REAL(ggml_op_desc)(t);
}

ggml_tensor* ggml_mul_mat(ggml_context* ctx, ggml_tensor* a, ggml_tensor* b) {
  ggml_tensor* const product = NARROWMM_REAL(ggml_mul_mat)(ctx, a, b);
  product->op_params[9] = Changes("products") ? 1 : 0;
  return product;
}

// 0 if the plug-in declines, 1 if it is used, and 2 if it is only half so.
extern "C" int LoadWithChange(const char* what, const char* cpu_backend,
                              int (*score)(), void* (*init)()) {
  change = what;
  ggml_backend_reg* const cpu = ggml_backend_load(cpu_backend);
  const auto first_type = [cpu]() -> std::string {
    const auto list = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
        ggml_backend_reg_get_proc_address(cpu,
                                          "ggml_backend_dev_get_extra_bufts"));
    ggml_backend_buffer_type* const type =
        *list(ggml_backend_reg_dev_get(cpu, 0));
    return type != nullptr ? ggml_backend_buft_name(type) : "";
  };
  if (Changes("interface")) ++cpu->api_version;
  if (Changes("order")) first_type();
  const int is_used = score();
  return (init() != nullptr) == (is_used != 0) &&
                 (first_type() == "CPU_NARROWMM") == (is_used != 0)
             ? is_used
             : 2;
}
