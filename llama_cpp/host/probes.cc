#include "narrowmm/llama_cpp/host/probes.h"

#include <cstddef>
#include <cstdint>
#include <memory>

namespace narrowmm::llama_cpp {
namespace {

// Has the host read a field that follows a table of functions, which shows how
// long the table is.
template <typename Owner, typename Value>
bool Reads(Value* (*get)(Owner*), Field<Value*> field) {
  HostStruct owner = {};
  field(&owner) = owner.As<Value>();
  return get(owner.As<Owner>()) == owner.As<Value>();
}

bool HasTables(const Host& host) {
  const Layout& layout = host.layout;
  if (!Reads(host.backend_buft_get_device, layout.buffer_type.device) ||
      !Reads(host.backend_buffer_get_type, layout.buffer.buft) ||
      !Reads(host.backend_get_device, layout.backend.device) ||
      !Reads(host.backend_dev_backend_reg, layout.device.reg)) {
    return false;
  }
  HostStruct type = {};
  ggml_backend_buffer* const buffer = host.backend_buffer_init(
      type.As<ggml_backend_buffer_type>(), {}, &type, 0);
  const bool has_context = layout.buffer.context(buffer) == &type;
  host.backend_buffer_free(buffer);
  return has_context;
}

bool HasTensors(const Host& host, ggml_context* context, ggml_tensor* x) {
  constexpr size_t kObjectHeaderBytes = 32;
  const auto& tensor = host.layout.tensor;
  if (host.tensor_overhead() != kObjectHeaderBytes + tensor.bytes) return false;
  const ggml_tensor* const view = host.transpose(context, x);
  const ggml_tensor* const joined = host.concat(context, x, x, 3);
  return tensor.ne(view)[1] == 2 && tensor.nb(view)[0] == 2 * sizeof(float) &&
         tensor.view_src(view) == x && tensor.src(joined)[1] == x &&
         tensor.op_params(joined)[0] == 3 &&
         tensor.data(x) == host.get_data(x) &&
         tensor.name(x) == host.get_name(x);
}

// A graph's list of nodes follows the struct itself.
bool HasGraphs(const Host& host, ggml_cgraph* graph, int nodes) {
  const auto& fields = host.layout.graph;
  ggml_tensor** const list = host.graph_nodes(graph);
  return list == &Field<ggml_tensor*>{fields.bytes}(graph) &&
         fields.nodes(graph) == list && fields.n_nodes(graph) == nodes;
}

}  // namespace

absl::string_view ProbeLayout(Host& host) {
  if (!HasTables(host)) return "has other fields in its back ends";

  const std::unique_ptr<ggml_context, void (*)(ggml_context*)> context(
      host.init({16 << 10, nullptr, false}), host.free);
  const int64_t shape[] = {2, 3};
  ggml_tensor* const x = host.new_tensor(context.get(), /*F32*/ 0, 2, shape);
  if (!HasTensors(host, context.get(), x)) {
    return "has other fields in its tensors";
  }

  ggml_tensor* const scaled = host.scale_bias(context.get(), x, 1, 0);
  ggml_tensor* const sum = host.add(context.get(), scaled, scaled);
  ggml_cgraph* const graph = host.new_graph_custom(context.get(), 8, false);
  host.build_forward_expand(graph, sum);
  if (!HasGraphs(host, graph, 2)) return "has other fields in its graphs";

  const auto& tensor = host.layout.tensor;
  host.set_output(x);
  host.output_flag = tensor.flags(x);
  host.computed_flag = tensor.flags(sum);
  host.shared_op = tensor.op(sum);
  host.lone_op = tensor.op(scaled);
  return host.output_flag != 0 ? "" : "has other flags";
}

}  // namespace narrowmm::llama_cpp
