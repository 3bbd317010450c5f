#include "narrowmm/llama_cpp/buffer_type.h"

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <utility>

#include "absl/strings/match.h"
#include "narrowmm/base/memory.h"
#include "narrowmm/llama_cpp/host.h"
#include "narrowmm/llama_cpp/pages.h"
#include "narrowmm/llama_cpp/sizes.h"

namespace narrowmm::llama_cpp {
namespace {

// Packed weights cannot be paged in from the file, so they must leave room for
// the cache and the activations.
constexpr double kMostOfMemory = 0.875;

// What a tensor's `extra` points to.
struct Slot {
  ggml_tensor* tensor;
  void* place;  // In the buffer. The tensor's data is there, or in `file`.
  bool has_views = false;
  PackedTensor packed = {};
  Pages file = {};
};

// A buffer's context.
struct Contents {
  Pages memory;
  bool fits_in_memory;
  bool is_loading = false;
  bool is_locked = false;
  std::deque<Slot> slots = {};
};

std::atomic<int> live_buffers = 0;

Contents& ContentsOf(ggml_backend_buffer_t buffer) {
  return *static_cast<Contents*>(buffer->context);
}

Slot* SlotOf(const ggml_tensor& tensor) {
  return static_cast<Slot*>(RootOf(tensor).extra);
}

// Brings a tensor that was left in the file into the buffer, to be written.
void LeaveFile(Slot& slot) {
  if (slot.file == nullptr) return;
  if (slot.has_views) Abort(*slot.tensor, "it is used in the model's file");
  std::memcpy(slot.place, slot.file.get(), GetHost().nbytes(slot.tensor));
  slot.tensor->data = slot.place;
  slot.file = {};
}

void Free(ggml_backend_buffer_t buffer) {
  delete &ContentsOf(buffer);
  --live_buffers;
}

void* Base(ggml_backend_buffer_t buffer) {
  return ContentsOf(buffer).memory.get();
}

ggml_status InitTensor(ggml_backend_buffer_t buffer, ggml_tensor* tensor) {
  if (tensor->view_src == nullptr) {
    tensor->extra =
        &ContentsOf(buffer).slots.emplace_back(Slot{tensor, tensor->data});
  } else if (Slot* const slot = SlotOf(*tensor)) {
    slot->has_views = true;
  }
  return GGML_STATUS_SUCCESS;
}

// llama.cpp locks only the buffers that it reads itself, and does so before it
// loads ours. So locked memory in the process is how we learn of its wish.
void StartLoading(ggml_backend_buffer_t buffer) {
  Contents& contents = ContentsOf(buffer);
  if (std::exchange(contents.is_loading, true)) return;
  if (!contents.fits_in_memory) {
    std::fprintf(stderr,
                 "narrowmm: %zu MiB of packed weights would not fit in memory, "
                 "so those that are mapped from a file stay with ggml.\n",
                 buffer->size >> 20);
  } else if (LockedMemory() > 0) {
    contents.is_locked = LockPages(Base(buffer), buffer->size);
    if (contents.is_locked) return;
    std::fprintf(stderr, "narrowmm: cannot lock %zu MiB of weights: %s.\n",
                 buffer->size >> 20, std::strerror(errno));
  }
}

// `source` is all of the tensor.
void Load(const Contents& contents, Slot& slot, absl::string_view source) {
  ggml_tensor& tensor = *slot.tensor;
  const MappedPages pages(source);
  slot.packed = {};
  if (!contents.fits_in_memory && !slot.has_views) {
    slot.file = pages.MapAgain();
    if (slot.file != nullptr) {
      tensor.data = slot.file.get();
      return;
    }
  }
  // The host looks tokens up in its own copy of a tied output layer.
  if (contents.is_locked && !absl::StartsWith(tensor.name, "token_embd")) {
    pages.Unlock();
  }
  slot.packed = PackedTensor::Pack(tensor, source, pages);
  if (!slot.packed.empty()) return;
  std::memcpy(tensor.data, source.data(), source.size());
  pages.Release(source);
}

void SetTensor(ggml_backend_buffer_t buffer, ggml_tensor* tensor,
               const void* data, size_t offset, size_t size) {
  StartLoading(buffer);
  Slot& slot = *SlotOf(*tensor);
  LeaveFile(slot);
  if (tensor->view_src == nullptr && size == GetHost().nbytes(tensor)) {
    return Load(ContentsOf(buffer), slot,
                {static_cast<const char*>(data), size});
  }
  if (!slot.packed.empty()) {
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
  for (Slot& slot : ContentsOf(buffer).slots) {
    LeaveFile(slot);
    slot.packed = {};
  }
  std::memset(Base(buffer), value, buffer->size);
}

ggml_backend_buffer_t Allocate(ggml_backend_buffer_type_t type, size_t size) {
  Pages memory = AllocatePages(size);
  if (memory == nullptr) return nullptr;
  const bool fits =
      static_cast<double>(size) <= kMostOfMemory * AvailableMemory();
  ++live_buffers;
  ggml_backend_buffer_i functions = {};
  functions.free_buffer = Free;
  functions.get_base = Base;
  functions.init_tensor = InitTensor;
  functions.set_tensor = SetTensor;
  functions.get_tensor = GetTensor;
  functions.clear = Clear;
  return GetHost().buffer_init(type, functions,
                               new Contents{std::move(memory), fits}, size);
}

constexpr ggml_backend_buffer_type MakeBufferType() {
  ggml_backend_buffer_type type = {};
  type.iface.get_name = [](ggml_backend_buffer_type_t) {
    return "CPU_NARROWMM";
  };
  type.iface.alloc_buffer = Allocate;
  type.iface.get_alignment = [](ggml_backend_buffer_type_t) -> size_t {
    return kCacheLine;
  };
  type.iface.get_alloc_size = [](ggml_backend_buffer_type_t,
                                 const ggml_tensor* tensor) {
    return BytesToHold(*tensor);
  };
  // llama.cpp's --fit pass counts only what the host could read, and allocates
  // nothing. Once there is a real buffer, the host must not read it.
  type.iface.is_host = [](ggml_backend_buffer_type_t) {
    return live_buffers == 0;
  };
  return type;
}

ggml_backend_buffer_type buffer_type = MakeBufferType();

}  // namespace

ggml_backend_buffer_type& BufferType() { return buffer_type; }

bool HasBuffers() { return live_buffers > 0; }

bool IsInOurBuffer(const ggml_tensor* tensor) {
  if (tensor == nullptr) return false;
  const ggml_backend_buffer* const buffer = RootOf(*tensor).buffer;
  return buffer != nullptr && buffer->buft == &buffer_type;
}

const PackedTensor* PackedOf(const ggml_tensor* tensor) {
  if (!IsInOurBuffer(tensor)) return nullptr;
  const Slot* const slot = SlotOf(*tensor);
  return slot == nullptr || slot->packed.empty() ? nullptr : &slot->packed;
}

bool HasPlainLayout(const ggml_tensor* tensor) {
  if (tensor == nullptr) return true;
  if (IsInOurBuffer(tensor)) return PackedOf(tensor) == nullptr;
  ggml_backend_buffer* const buffer = RootOf(*tensor).buffer;
  return buffer == nullptr || GetHost().buffer_is_host(buffer);
}

}  // namespace narrowmm::llama_cpp
