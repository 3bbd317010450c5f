#include "narrowmm/llama_cpp/host.h"

#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ggml-cpu.h"
#include "narrowmm/base/status.h"

namespace narrowmm::llama_cpp {
namespace {

constexpr absl::string_view kVersion = "1.0.0";

Host host;

template <typename... Pieces>
absl::Status Mismatch(const Pieces&... pieces) {
  return absl::FailedPreconditionError(
      absl::StrCat("it was built for ggml ", kVersion, ", and ", pieces...));
}

// A library that is loaded already. It is never closed, as ggml's never are.
class Library {
 public:
  explicit Library(const void* address) {
    Dl_info info;
    if (dladdr(address, &info) != 0) {
      handle_ = dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    }
  }

  template <typename Function>
  absl::StatusOr<Function*> Find(const char* symbol) const {
    if (handle_ == nullptr) return Mismatch("needs it as shared libraries");
    void* const address = dlsym(handle_, symbol);
    if (address == nullptr) return Mismatch("this ggml has no ", symbol);
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_ = nullptr;
};

// Declares a variable that hides the function of that name.
#define NARROWMM_LOOK_UP(library, name)       \
  NARROWMM_ASSIGN_OR_RETURN(auto* const name, \
                            (library).Find<decltype(::name)>(#name))

absl::Status CheckVersion(const Library& ggml) {
  NARROWMM_LOOK_UP(ggml, ggml_version);
  if (ggml_version() == kVersion) return absl::OkStatus();
  return Mismatch("this is ggml ", Quoted(ggml_version()));
}

// Many commits, and forks, have one version number. So these are compared too.
absl::Status CheckEnumerations(const Library& ggml) {
  NARROWMM_LOOK_UP(ggml, ggml_op_name);
  NARROWMM_LOOK_UP(ggml, ggml_tensor_overhead);
  constexpr size_t kObjectHeaderBytes = 32;
  if (ggml_tensor_overhead() != kObjectHeaderBytes + sizeof(ggml_tensor)) {
    return Mismatch("this one's tensors have other fields");
  }
  constexpr std::pair<ggml_op, absl::string_view> kTaken[] = {
      {GGML_OP_MUL_MAT, "MUL_MAT"},
      {GGML_OP_MUL_MAT_ID, "MUL_MAT_ID"},
      {GGML_OP_GET_ROWS, "GET_ROWS"},
      {GGML_OP_SCALE, "SCALE"},
      {GGML_OP_SOFT_MAX, "SOFT_MAX"},
      {GGML_OP_FLASH_ATTN_EXT, "FLASH_ATTN_EXT"},
      {GGML_OP_GATED_DELTA_NET, "GATED_DELTA_NET"},
      {GGML_OP_UNARY, "UNARY"},
      {GGML_OP_GLU, "GLU"}};
  for (const auto& [op, name] : kTaken) {
    if (ggml_op_name(op) == name) continue;
    return Mismatch("this one numbers its operations otherwise");
  }
  return absl::OkStatus();
}

// Has the host read the fields that follow the tables of functions.
absl::Status CheckBufferLayouts(const Library& ggml, ggml_backend_dev_t cpu) {
  NARROWMM_LOOK_UP(ggml, ggml_backend_buft_get_device);
  NARROWMM_LOOK_UP(ggml, ggml_backend_buffer_get_type);
  // The second of each is room for a host whose structs are longer.
  ggml_backend_buffer_type types[2] = {};
  ggml_backend_buffer buffers[2] = {};
  types[0].device = cpu;
  buffers[0].buft = types;
  if (ggml_backend_buft_get_device(types) == cpu &&
      ggml_backend_buffer_get_type(buffers) == types) {
    return absl::OkStatus();
  }
  return Mismatch("this one's buffers have other fields");
}

// One that is missing leaves its nodes to ggml's own loop.
void FindForwards(const Library& cpu) {
  constexpr std::pair<ggml_op, absl::string_view> kNames[] = {
      {GGML_OP_ADD, "add"},           {GGML_OP_ADD_ID, "add_id"},
      {GGML_OP_CLAMP, "clamp"},       {GGML_OP_CONCAT, "concat"},
      {GGML_OP_CONT, "cont"},         {GGML_OP_CPY, "cpy"},
      {GGML_OP_DIV, "div"},           {GGML_OP_FILL, "fill"},
      {GGML_OP_GET_ROWS, "get_rows"}, {GGML_OP_GLU, "glu"},
      {GGML_OP_MUL, "mul"},           {GGML_OP_MUL_MAT, "fwht"},
      {GGML_OP_PAD, "pad"},           {GGML_OP_REPEAT, "repeat"},
      {GGML_OP_SET_ROWS, "set_rows"}, {GGML_OP_SQR, "sqr"},
      {GGML_OP_SQRT, "sqrt"},         {GGML_OP_SUB, "sub"},
      {GGML_OP_UNARY, "unary"}};
  for (const auto& [op, name] : kNames) {
    const std::string symbol = absl::StrCat("ggml_compute_forward_", name);
    host.forwards[op] =
        cpu.Find<std::remove_pointer_t<Host::Forward>>(symbol.c_str())
            .value_or(nullptr);
  }
}

absl::Status FindCpuFunctions(const Library& cpu) {
  NARROWMM_LOOK_UP(cpu, ggml_barrier);
  FindForwards(cpu);
  host.barrier = ggml_barrier;
  NARROWMM_ASSIGN_OR_RETURN(
      host.extra_buffer_types,
      cpu.Find<decltype(ggml_backend_cpu_get_extra_buffer_types)>(
          "_Z39ggml_backend_cpu_get_extra_buffer_typesv"));
  return absl::OkStatus();
}

absl::Status FindBaseFunctions(const Library& ggml) {
  absl::Status status;
  const auto find = [&](auto*& function, const char* symbol) {
    const auto found =
        ggml.Find<std::remove_reference_t<decltype(*function)>>(symbol);
    status.Update(found.status());
    function = found.value_or(nullptr);
  };
  find(host.abort, "ggml_abort");
  find(host.buffer_init, "ggml_backend_buffer_init");
  find(host.buffer_is_host, "ggml_backend_buffer_is_host");
  find(host.device_count, "ggml_backend_dev_count");
  find(host.device, "ggml_backend_dev_get");
  find(host.device_name, "ggml_backend_dev_name");
  find(host.nbytes, "ggml_nbytes");
  find(host.op_desc, "ggml_op_desc");
  find(host.row_size, "ggml_row_size");
  find(host.type_traits, "ggml_get_type_traits");
  find(host.type_name, "ggml_type_name");
  find(host.type_size, "ggml_type_size");
  return status;
}

}  // namespace

absl::Status ConnectToHost(const void* caller, Isa isa) {
  host.isa = isa;
  const Library ggml(caller);
  NARROWMM_RETURN_IF_ERROR(CheckVersion(ggml));
  NARROWMM_RETURN_IF_ERROR(CheckEnumerations(ggml));
  NARROWMM_LOOK_UP(ggml, ggml_backend_reg_by_name);
  ggml_backend_reg* const cpu = ggml_backend_reg_by_name("CPU");
  if (cpu == nullptr) {
    return absl::FailedPreconditionError("ggml has loaded no CPU back end");
  }
  if (cpu->api_version != GGML_BACKEND_API_VERSION) {
    return Mismatch("this one's back ends have interface ", cpu->api_version,
                    ", not ", GGML_BACKEND_API_VERSION);
  }
  host.cpu = cpu->iface.get_device(cpu, 0);
  host.offered_buffer_types =
      reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
          cpu->iface.get_proc_address(cpu, "ggml_backend_dev_get_extra_bufts"));
  if (host.offered_buffer_types == nullptr) {
    return Mismatch("this one has no extra buffer types");
  }
  NARROWMM_RETURN_IF_ERROR(CheckBufferLayouts(ggml, host.cpu));
  NARROWMM_RETURN_IF_ERROR(FindBaseFunctions(ggml));
  return FindCpuFunctions(Library(cpu));
}

const Host& GetHost() { return host; }

std::vector<std::string> OtherDevices() {
  std::vector<std::string> names;
  for (size_t i = 0; i < host.device_count(); ++i) {
    if (host.device(i) != host.cpu) {
      names.emplace_back(host.device_name(host.device(i)));
    }
  }
  return names;
}

void Abort(const ggml_tensor& tensor, absl::string_view reason) {
  const std::string message =
      absl::StrCat("narrowmm: tensor ", Quoted(tensor.name), ": ", reason,
                   ". Run this model without GGML_BACKEND_PATH.");
  host.abort(__FILE__, __LINE__, "%s", message.c_str());
  std::abort();
}

}  // namespace narrowmm::llama_cpp
