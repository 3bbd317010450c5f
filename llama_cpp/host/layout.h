// Where a version of ggml has the fields of its private structs. The plug-in is
// compiled without ggml's headers, and reaches every field through this.
//
// releases.cc has the layouts that we know, and tree.cc takes one from a user's
// source. A type here stands for ggml's with an int32_t for each enum.

#ifndef NARROWMM_LLAMA_CPP_HOST_LAYOUT_H_
#define NARROWMM_LLAMA_CPP_HOST_LAYOUT_H_

#include <cstddef>
#include <cstdint>

struct ggml_backend;
struct ggml_backend_buffer;
struct ggml_backend_buffer_type;
struct ggml_backend_device;
struct ggml_backend_reg;
struct ggml_cgraph;
struct ggml_compute_params;
struct ggml_context;
struct ggml_tensor;
struct ggml_threadpool;
struct ggml_type_traits;

namespace narrowmm::llama_cpp {

// Room for any of the structs.
struct HostStruct {
  template <typename T>
  T* As() {
    return reinterpret_cast<T*>(this);
  }

  void* words[96];
};

template <typename T>
struct Field {
  T& operator()(const void* object) const {
    return *reinterpret_cast<T*>(static_cast<char*>(const_cast<void*>(object)) +
                                 offset);
  }

  size_t offset;
};

template <typename T>
struct ArrayField {
  T* operator()(const void* object) const { return &Field<T>{offset}(object); }

  size_t offset;
  size_t count;
};

struct Layout {
  size_t interface;  // GGML_BACKEND_API_VERSION

  struct {
    size_t bytes;
    Field<int32_t> type;
    Field<ggml_backend_buffer*> buffer;
    ArrayField<int64_t> ne;
    ArrayField<size_t> nb;
    Field<int32_t> op;
    ArrayField<int32_t> op_params;
    Field<int32_t> flags;
    ArrayField<ggml_tensor*> src;
    Field<ggml_tensor*> view_src;
    Field<size_t> view_offs;
    Field<void*> data;
    ArrayField<char> name;
    Field<void*> extra;
  } tensor;

  struct {
    size_t bytes;
    Field<int> n_nodes;
    Field<ggml_tensor**> nodes;
    Field<int32_t*> use_counts;
    // Of the hash set that indexes those.
    Field<size_t> size;
    Field<uint32_t*> used;
    Field<ggml_tensor**> keys;
    Field<uint64_t> uid;  // At offset 0 if there is none.
  } graph;

  struct {
    Field<const char* (*)(ggml_backend_buffer_type*)> get_name;
    Field<ggml_backend_buffer* (*)(ggml_backend_buffer_type*, size_t)>
        alloc_buffer;
    Field<size_t (*)(ggml_backend_buffer_type*)> get_alignment;
    Field<size_t (*)(ggml_backend_buffer_type*, const ggml_tensor*)>
        get_alloc_size;
    Field<bool (*)(ggml_backend_buffer_type*)> is_host;
    Field<ggml_backend_device*> device;
    Field<void*> context;
  } buffer_type;

  struct {
    Field<void (*)(ggml_backend_buffer*)> free_buffer;
    Field<void* (*)(ggml_backend_buffer*)> get_base;
    Field<int32_t (*)(ggml_backend_buffer*, ggml_tensor*)> init_tensor;
    Field<void (*)(ggml_backend_buffer*, ggml_tensor*, uint8_t, size_t, size_t)>
        memset_tensor;
    Field<void (*)(ggml_backend_buffer*, ggml_tensor*, const void*, size_t,
                   size_t)>
        set_tensor;
    Field<void (*)(ggml_backend_buffer*, const ggml_tensor*, void*, size_t,
                   size_t)>
        get_tensor;
    Field<void (*)(ggml_backend_buffer*, uint8_t)> clear;
    Field<ggml_backend_buffer_type*> buft;
    Field<void*> context;
  } buffer;

  struct {
    Field<void (*)(ggml_backend*)> free;
    Field<int32_t (*)(ggml_backend*, ggml_cgraph*)> graph_compute;
    Field<ggml_backend_device*> device;
  } backend;

  struct {
    Field<ggml_backend* (*)(ggml_backend_device*, const char*)> init_backend;
    Field<ggml_backend_buffer_type* (*)(ggml_backend_device*)> get_buffer_type;
    Field<ggml_backend_reg*> reg;
  } device;

  struct {
    Field<int> api_version;
    Field<const char* (*)(ggml_backend_reg*)> get_name;
    Field<size_t (*)(ggml_backend_reg*)> get_device_count;
  } registration;

  struct {
    Field<int> ith;
    Field<int> nth;
    Field<size_t> wsize;
    Field<void*> wdata;
    Field<ggml_threadpool*> threadpool;
  } compute_params;

  struct {
    Field<void (*)(const void*, float*, int64_t)> to_float;
  } type_traits;
};

}  // namespace narrowmm::llama_cpp

// Makes the plug-in part of the ggml whose code includes the address `caller`.
// If it cannot, it prints why and returns null. Only the first call counts.
// NOLINTNEXTLINE(readability-identifier-naming): it is looked up by this name.
extern "C" ggml_backend_reg* narrowmm_install_in_ggml(
    const narrowmm::llama_cpp::Layout* layout, const void* caller);

#endif  // NARROWMM_LLAMA_CPP_HOST_LAYOUT_H_
