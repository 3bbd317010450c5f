#include "narrowmm/llama_cpp/buffer_type.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <utility>

#include "narrowmm/base/buffer.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/llama_cpp/host.h"

namespace narrowmm::llama_cpp {
namespace {

// A buffer's context. Each tensor's `extra` points into `tensors`.
struct Contents {
  internal::Buffer memory;
  std::deque<PackedTensor> tensors;
};

Contents& ContentsOf(ggml_backend_buffer_t buffer) {
  return *static_cast<Contents*>(buffer->context);
}

void Free(ggml_backend_buffer_t buffer) { delete &ContentsOf(buffer); }

void* Base(ggml_backend_buffer_t buffer) {
  return ContentsOf(buffer).memory.data();
}

ggml_status InitTensor(ggml_backend_buffer_t buffer, ggml_tensor* tensor) {
  if (tensor->view_src == nullptr) {
    tensor->extra = &ContentsOf(buffer).tensors.emplace_back();
  }
  return GGML_STATUS_SUCCESS;
}

void SetTensor(ggml_backend_buffer_t /*buffer*/, ggml_tensor* tensor,
               const void* data, size_t offset, size_t size) {
  if (tensor->view_src == nullptr && size == GetHost().nbytes(tensor)) {
    auto& packed = *static_cast<PackedTensor*>(tensor->extra);
    packed =
        PackedTensor::Pack(*tensor, {static_cast<const char*>(data), size});
    if (!packed.empty()) return;
  } else if (PackedOf(tensor) != nullptr) {
    Abort(*tensor, "packed weights cannot be changed in part");
  }
  std::memcpy(static_cast<char*>(tensor->data) + offset, data, size);
}

void GetTensor(ggml_backend_buffer_t /*buffer*/, const ggml_tensor* tensor,
               void* data, size_t offset, size_t size) {
  if (PackedOf(tensor) != nullptr) {
    Abort(*tensor, "packed weights cannot be read back");
  }
  std::memcpy(data, static_cast<const char*>(tensor->data) + offset, size);
}

void Clear(ggml_backend_buffer_t buffer, uint8_t value) {
  for (PackedTensor& tensor : ContentsOf(buffer).tensors) tensor = {};
  std::memset(Base(buffer), value, buffer->size);
}

ggml_backend_buffer_t Allocate(ggml_backend_buffer_type_t type, size_t size) {
  absl::StatusOr<internal::Buffer> memory = internal::Buffer::Allocate(size);
  if (!memory.ok()) return nullptr;
  ggml_backend_buffer_i functions = {};
  functions.free_buffer = Free;
  functions.get_base = Base;
  functions.init_tensor = InitTensor;
  functions.set_tensor = SetTensor;
  functions.get_tensor = GetTensor;
  functions.clear = Clear;
  return GetHost().buffer_init(type, functions,
                               new Contents{*std::move(memory), {}}, size);
}

constexpr ggml_backend_buffer_type MakeBufferType() {
  ggml_backend_buffer_type type = {};
  type.iface.get_name = [](ggml_backend_buffer_type_t) {
    return "CPU_NARROWMM";
  };
  type.iface.alloc_buffer = Allocate;
  type.iface.get_alignment = [](ggml_backend_buffer_type_t) -> size_t {
    return internal::kCacheLine;
  };
  type.iface.get_alloc_size = [](ggml_backend_buffer_type_t,
                                 const ggml_tensor* tensor) {
    return BytesToHold(*tensor);
  };
  return type;
}

ggml_backend_buffer_type buffer_type = MakeBufferType();

}  // namespace

ggml_backend_buffer_type& BufferType() { return buffer_type; }

bool IsInOurBuffer(const ggml_tensor* tensor) {
  if (tensor == nullptr) return false;
  const ggml_backend_buffer* const buffer = RootOf(*tensor).buffer;
  return buffer != nullptr && buffer->buft == &buffer_type;
}

const PackedTensor* PackedOf(const ggml_tensor* tensor) {
  if (!IsInOurBuffer(tensor)) return nullptr;
  const auto* packed = static_cast<const PackedTensor*>(RootOf(*tensor).extra);
  return packed == nullptr || packed->empty() ? nullptr : packed;
}

}  // namespace narrowmm::llama_cpp
