// A plug-in for one source tree of ggml, and the only file that is compiled
// with ggml's headers. It hands their layout to the ready-made plug-in. It
// fails to compile if a field or a function has a type that the plug-in does
// not expect.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "functions.h"
#include "ggml-backend-impl.h"
#include "ggml-cpu/traits.h"
#include "ggml-impl.h"
#include "layout.h"

namespace narrowmm::llama_cpp {
namespace {

// One of ggml's types, as layout.h and functions.h write it.
template <typename T, typename = void>
struct Ours {
  using Type = T;
};
template <typename T>
struct Ours<T, std::enable_if_t<std::is_enum_v<T> && sizeof(T) == 4>> {
  using Type = int32_t;
};
template <>
struct Ours<ggml_init_params> {
  using Type = ContextOptions;
};
template <typename Result, typename... Arguments>
struct Ours<Result (*)(Arguments...)> {
  using Type =
      typename Ours<Result>::Type (*)(typename Ours<Arguments>::Type...);
};

#define NARROWMM_CHECK_TYPE(name, ...)                             \
  static_assert(std::is_same_v<Ours<decltype(&ggml_##name)>::Type, \
                               std::add_pointer_t<__VA_ARGS__>>,   \
                "ggml_" #name " has changed");
NARROWMM_GGML_FUNCTIONS(NARROWMM_CHECK_TYPE)

static_assert(sizeof(ggml_init_params) == sizeof(ContextOptions));
static_assert(GGML_BACKEND_BUFFER_USAGE_WEIGHTS == kUsedForWeights);
static_assert(GGML_MAX_DIMS == 4 && GGML_MAX_SRC <= 16);
static_assert(sizeof(ggml_tensor) <= sizeof(HostStruct));
static_assert(std::is_same_v<decltype(&ggml_backend_buffer_init),
                             ggml_backend_buffer* (*)(ggml_backend_buffer_type*,
                                                      ggml_backend_buffer_i,
                                                      void*, size_t)>);

// It can be made only if extra_type.cc declares the same virtual functions.
struct Extra : ggml::cpu::extra_buffer_type, ggml::cpu::tensor_traits {
  bool supports_op(ggml_backend_device*, const ggml_tensor*) override;
  tensor_traits* get_tensor_traits(const ggml_tensor*) override;
  bool work_size(int, const ggml_tensor*, size_t&) override;
  bool compute_forward(ggml_compute_params*, ggml_tensor*) override;
};
static_assert(!std::is_abstract_v<Extra>);

template <typename T>
constexpr auto FieldAt(size_t offset) {
  if constexpr (std::is_array_v<T>) {
    return ArrayField<std::remove_extent_t<T>>{offset, std::extent_v<T>};
  } else {
    return Field<typename Ours<T>::Type>{offset};
  }
}

#define NARROWMM_FIELD(owner, path) \
  FieldAt<decltype(std::declval<owner>().path)>(offsetof(owner, path))

template <typename Graph, typename = void>
constexpr Field<uint64_t> kUid = {0};
template <typename Graph>
constexpr Field<uint64_t> kUid<Graph, std::void_t<decltype(Graph::uid)>> =
    NARROWMM_FIELD(Graph, uid);

constexpr Layout kLayout = {
    GGML_BACKEND_API_VERSION,
    {
        sizeof(ggml_tensor),
        NARROWMM_FIELD(ggml_tensor, type),
        NARROWMM_FIELD(ggml_tensor, buffer),
        NARROWMM_FIELD(ggml_tensor, ne),
        NARROWMM_FIELD(ggml_tensor, nb),
        NARROWMM_FIELD(ggml_tensor, op),
        NARROWMM_FIELD(ggml_tensor, op_params),
        NARROWMM_FIELD(ggml_tensor, flags),
        NARROWMM_FIELD(ggml_tensor, src),
        NARROWMM_FIELD(ggml_tensor, view_src),
        NARROWMM_FIELD(ggml_tensor, view_offs),
        NARROWMM_FIELD(ggml_tensor, data),
        NARROWMM_FIELD(ggml_tensor, name),
        NARROWMM_FIELD(ggml_tensor, extra),
    },
    {
        sizeof(ggml_cgraph),
        NARROWMM_FIELD(ggml_cgraph, n_nodes),
        NARROWMM_FIELD(ggml_cgraph, nodes),
        NARROWMM_FIELD(ggml_cgraph, use_counts),
        NARROWMM_FIELD(ggml_cgraph, visited_hash_set.size),
        NARROWMM_FIELD(ggml_cgraph, visited_hash_set.used),
        NARROWMM_FIELD(ggml_cgraph, visited_hash_set.keys),
        kUid<ggml_cgraph>,
    },
    {
        NARROWMM_FIELD(ggml_backend_buffer_type, iface.get_name),
        NARROWMM_FIELD(ggml_backend_buffer_type, iface.alloc_buffer),
        NARROWMM_FIELD(ggml_backend_buffer_type, iface.get_alignment),
        NARROWMM_FIELD(ggml_backend_buffer_type, iface.get_alloc_size),
        NARROWMM_FIELD(ggml_backend_buffer_type, iface.is_host),
        NARROWMM_FIELD(ggml_backend_buffer_type, device),
        NARROWMM_FIELD(ggml_backend_buffer_type, context),
    },
    {
        NARROWMM_FIELD(ggml_backend_buffer, iface.free_buffer),
        NARROWMM_FIELD(ggml_backend_buffer, iface.get_base),
        NARROWMM_FIELD(ggml_backend_buffer, iface.init_tensor),
        NARROWMM_FIELD(ggml_backend_buffer, iface.memset_tensor),
        NARROWMM_FIELD(ggml_backend_buffer, iface.set_tensor),
        NARROWMM_FIELD(ggml_backend_buffer, iface.get_tensor),
        NARROWMM_FIELD(ggml_backend_buffer, iface.clear),
        NARROWMM_FIELD(ggml_backend_buffer, buft),
        NARROWMM_FIELD(ggml_backend_buffer, context),
    },
    {
        NARROWMM_FIELD(ggml_backend, iface.free),
        NARROWMM_FIELD(ggml_backend, iface.graph_compute),
        NARROWMM_FIELD(ggml_backend, device),
    },
    {
        NARROWMM_FIELD(ggml_backend_device, iface.init_backend),
        NARROWMM_FIELD(ggml_backend_device, iface.get_buffer_type),
        NARROWMM_FIELD(ggml_backend_device, reg),
    },
    {
        NARROWMM_FIELD(ggml_backend_reg, api_version),
        NARROWMM_FIELD(ggml_backend_reg, iface.get_name),
        NARROWMM_FIELD(ggml_backend_reg, iface.get_device_count),
    },
    {
        NARROWMM_FIELD(ggml_compute_params, ith),
        NARROWMM_FIELD(ggml_compute_params, nth),
        NARROWMM_FIELD(ggml_compute_params, wsize),
        NARROWMM_FIELD(ggml_compute_params, wdata),
        NARROWMM_FIELD(ggml_compute_params, threadpool),
    },
    {NARROWMM_FIELD(ggml_type_traits, to_float)},
};

}  // namespace
}  // namespace narrowmm::llama_cpp

// NOLINTBEGIN(readability-identifier-naming): ggml looks these up.

extern "C" int ggml_backend_score() {
  return narrowmm_install_in_ggml(&narrowmm::llama_cpp::kLayout,
                                  __builtin_return_address(0)) != nullptr;
}

extern "C" ggml_backend_reg* ggml_backend_init() {
  return narrowmm_install_in_ggml(&narrowmm::llama_cpp::kLayout,
                                  __builtin_return_address(0));
}

// NOLINTEND(readability-identifier-naming)
