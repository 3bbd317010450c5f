#include "narrowmm/llama_cpp/host/buffer_type.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

#include "narrowmm/llama_cpp/host/graph.h"
#include "narrowmm/llama_cpp/host/host.h"
#include "narrowmm/llama_cpp/placement.h"
#include "narrowmm/llama_cpp/sizes.h"

namespace narrowmm::llama_cpp {
namespace {

HostStruct buffer_type;

// Some bytes of a tensor.
struct Range {
  Range(const ggml_tensor* original, size_t offset, size_t size)
      : tensor(ReadTensor(original)),
        data(static_cast<char*>(tensor.data) + offset),
        extent{reinterpret_cast<uintptr_t>(data),
               reinterpret_cast<uintptr_t>(data) + size} {}

  Node tensor;
  char* data;
  Extent extent;
};

int32_t InitTensor(ggml_backend_buffer* buffer, ggml_tensor* tensor) {
  const auto& fields = GetLayout().tensor;
  if (const ggml_tensor* const root = fields.view_src(tensor)) {
    ContentsOf(buffer)->ExpectView(fields.data(root));
  } else {
    ContentsOf(buffer)->Expect();
  }
  return 0;
}

void SetTensor(ggml_backend_buffer* buffer, ggml_tensor* tensor,
               const void* data, size_t offset, size_t size) {
  const auto& fields = GetLayout().tensor;
  const Range range(tensor, offset, size);
  if (!IsRpcServer() && fields.view_src(tensor) == nullptr &&
      size == BytesOf(range.tensor)) {
    fields.data(tensor) = ContentsOf(buffer)->Load(
        range.tensor, {static_cast<const char*>(data), size},
        !IsOnlyLookedUp(range.tensor));
    return;
  }
  ContentsOf(buffer)->PrepareToWrite(range.tensor, range.extent);
  std::memcpy(range.data, data, size);
}

void FillTensor(ggml_backend_buffer* buffer, ggml_tensor* tensor, uint8_t value,
                size_t offset, size_t size) {
  const Range range(tensor, offset, size);
  ContentsOf(buffer)->PrepareToWrite(range.tensor, range.extent);
  std::memset(range.data, value, size);
}

void GetTensor(ggml_backend_buffer* buffer, const ggml_tensor* tensor,
               void* data, size_t offset, size_t size) {
  const Range range(tensor, offset, size);
  ContentsOf(buffer)->PrepareToRead(range.tensor, range.extent);
  std::memcpy(data, range.data, size);
}

ggml_backend_buffer* Allocate(ggml_backend_buffer_type* type, size_t size) {
  std::unique_ptr<Buffer> contents = Buffer::Allocate(size);
  if (contents == nullptr) return nullptr;
  const auto& fields = GetLayout().buffer;
  HostStruct table = {};
  fields.free_buffer(&table) = [](ggml_backend_buffer* buffer) {
    delete ContentsOf(buffer);
  };
  fields.get_base(&table) = [](ggml_backend_buffer* buffer) {
    return ContentsOf(buffer)->base();
  };
  fields.init_tensor(&table) = InitTensor;
  fields.memset_tensor(&table) = FillTensor;
  fields.set_tensor(&table) = SetTensor;
  fields.get_tensor(&table) = GetTensor;
  fields.clear(&table) = [](ggml_backend_buffer* buffer, uint8_t value) {
    ContentsOf(buffer)->Clear(value);
  };
  return GetHost().backend_buffer_init(type, table, contents.release(), size);
}

ggml_backend_buffer_type* FillBufferType() {
  const auto& fields = GetLayout().buffer_type;
  auto* const type = buffer_type.As<ggml_backend_buffer_type>();
  fields.device(type) = GetHost().cpu;
  fields.get_name(type) = [](ggml_backend_buffer_type*) {
    return "CPU_NARROWMM";
  };
  fields.alloc_buffer(type) = Allocate;
  fields.get_alignment(type) = [](ggml_backend_buffer_type*) -> size_t {
    return kCacheLine;
  };
  fields.get_alloc_size(type) = [](ggml_backend_buffer_type*,
                                   const ggml_tensor* original) {
    const Node tensor = ReadTensor(original);
    return IsRpcServer() ? BytesOf(tensor) : BytesToHold(tensor);
  };
  // llama.cpp's --fit pass counts only what the host could read, and allocates
  // nothing. Once there is a real buffer, the host must not read it.
  fields.is_host(type) = [](ggml_backend_buffer_type*) {
    return !Buffer::AnyExists();
  };
  return type;
}

}  // namespace

ggml_backend_buffer_type* BufferType() {
  static ggml_backend_buffer_type* const type = FillBufferType();
  return type;
}

bool IsOurs(const ggml_backend_buffer* buffer) {
  return buffer != nullptr && GetLayout().buffer.buft(buffer) ==
                                  buffer_type.As<ggml_backend_buffer_type>();
}

Buffer* ContentsOf(const ggml_backend_buffer* buffer) {
  return static_cast<Buffer*>(GetLayout().buffer.context(buffer));
}

}  // namespace narrowmm::llama_cpp
