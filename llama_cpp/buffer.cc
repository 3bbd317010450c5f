#include "narrowmm/llama_cpp/buffer.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <iterator>
#include <memory>
#include <utility>

#include "narrowmm/base/memory.h"
#include "narrowmm/llama_cpp/tensors.h"

namespace narrowmm::llama_cpp {
namespace {

// Packed weights cannot be paged in from the file, so they must leave room for
// the cache and the activations.
constexpr double kMostOfMemory = 0.875;

// A smaller buffer is packed before threads could start.
constexpr size_t kLeastSharedBytes = 256 << 10;

// Releasing pages interrupts the other cores, so only a larger tensor's are
// released piece by piece.
constexpr size_t kMostDoubledBytes = 4 << 20;

std::atomic<int> live_buffers = 0;
std::atomic<uint64_t> revision = 0;

absl::string_view DataOf(const Node& tensor) {
  return {static_cast<const char*>(tensor.data), BytesOf(tensor)};
}

}  // namespace

std::unique_ptr<Buffer> Buffer::Allocate(size_t bytes) {
  Pages memory = AllocatePages(bytes);
  if (memory == nullptr) return nullptr;
  return std::unique_ptr<Buffer>(new Buffer(std::move(memory), bytes));
}

Buffer::Buffer(Pages memory, size_t bytes)
    : memory_(std::move(memory)),
      bytes_(bytes),
      fits_in_memory_(static_cast<double>(bytes) <=
                      kMostOfMemory * AvailableMemory()) {
  ++live_buffers;
}

Buffer::~Buffer() {
  --live_buffers;
  ++revision;
}

bool Buffer::AnyExists() { return live_buffers > 0; }

uint64_t Buffer::Revision() { return revision; }

// Later views are made by graphs, perhaps on several threads, and do not
// matter.
void Buffer::ExpectView(const void* data_of_root) {
  if (!is_loading_) viewed_.insert(data_of_root);
}

// llama.cpp locks only the buffers that it reads itself, and does so before it
// loads ours. So locked memory in the process is how we learn of its wish.
void Buffer::StartLoading() {
  if (std::exchange(is_loading_, true)) return;
  should_lock_ = fits_in_memory_ && LockedMemory() > 0;
  if (fits_in_memory_) return;
  std::fprintf(stderr,
               "narrowmm: %zu MiB of packed weights would not fit in memory, "
               "so those that are mapped from a file stay with ggml.\n",
               bytes_ >> 20);
}

// Locking any earlier would fill the buffer while the file is still in memory.
void Buffer::FinishLoading() {
  pool_ = nullptr;
  if (!should_lock_ || LockPages(base(), bytes_)) return;
  should_lock_ = false;
  std::fprintf(stderr, "narrowmm: cannot lock %zu MiB of weights: %s.\n",
               bytes_ >> 20, std::strerror(errno));
}

void* Buffer::Load(const Node& tensor, absl::string_view source,
                   bool may_pack) {
  StartLoading();
  const Slot* const before = Find(ExtentOf(tensor));
  const bool is_in_buffer = before == nullptr || before->file == nullptr;
  Reclaim(tensor, ExtentOf(tensor));
  void* const data =
      is_in_buffer ? Place(tensor, source, may_pack)
                   : std::memcpy(tensor.data, source.data(), source.size());
  if (--unloaded_ <= 0) FinishLoading();
  return data;
}

PackedTensor Buffer::PackInPlace(const Node& tensor, absl::string_view source,
                                 bool is_mapped) {
  if (pool_ == nullptr) {
    pool_ = std::make_unique<ThreadPool>(
        bytes_ < kLeastSharedBytes ? 1 : UsableCores());
  }
  const bool releases = is_mapped && source.size() > kMostDoubledBytes;
  return PackedTensor::Pack(tensor, source, static_cast<char*>(tensor.data),
                            *pool_, [&](absl::string_view piece) {
                              if (releases) ReleasePages(piece);
                            });
}

void* Buffer::Place(const Node& tensor, absl::string_view source,
                    bool may_pack) {
  Slot slot = {tensor, mapper_.MapAgain(source)};
  const bool is_mapped = slot.file != nullptr;
  if (is_mapped && should_lock_) UnlockPages(source);
  // Its views point into the buffer already.
  if (viewed_.count(tensor.data) > 0) slot.file = nullptr;
  if (slot.file == nullptr || (fits_in_memory_ && (may_pack || should_lock_))) {
    if (may_pack && IsWorthPacking(tensor)) {
      slot.packed = PackInPlace(tensor, source, is_mapped);
    }
    if (slot.packed.empty()) {
      std::memcpy(tensor.data, source.data(), source.size());
      slot.file = nullptr;
    }
  }
  // The host has read all of the file ahead, which would double the weights.
  if (is_mapped && fits_in_memory_) ReleasePages(source);
  if (slot.file == nullptr && slot.packed.empty()) return tensor.data;
  if (slot.file != nullptr) slot.tensor.data = slot.file.get();
  void* const data = slot.tensor.data;
  slots_.emplace(reinterpret_cast<uintptr_t>(data), std::move(slot));
  ++revision;
  return data;
}

void Buffer::Pack(const Node& tensor, Executor& executor) {
  Slot slot = {tensor};
  // No file could bring back the pieces before one that is refused.
  if (PackedTensor::CanPack(tensor, DataOf(tensor), executor)) {
    slot.memory = AllocatePages(BytesToHold(tensor));
  }
  if (slot.memory != nullptr) {
    slot.packed = PackedTensor::Pack(tensor, DataOf(tensor), slot.memory.get(),
                                     executor, ReleasePages);
    if (slot.packed.empty()) Abort(tensor, "there is no memory to pack it");
    ReleasePages(DataOf(tensor));
  }
  slots_.emplace(ExtentOf(tensor).begin, std::move(slot));
  ++revision;
}

bool Buffer::HasTried(const Node& tensor) const {
  return Find(ExtentOf(tensor)) != nullptr;
}

const Buffer::Slot* Buffer::Find(Extent bytes) const {
  const auto after = slots_.lower_bound(bytes.end);
  if (after == slots_.begin()) return nullptr;
  const Slot& slot = std::prev(after)->second;
  return Overlap(ExtentOf(slot.tensor), bytes) ? &slot : nullptr;
}

void Buffer::Describe(Node& tensor) const {
  const Slot* const slot = Find(ExtentOf(tensor));
  tensor.is_plain = slot == nullptr || slot->is_plain();
  if (slot != nullptr && !slot->packed.empty() &&
      slot->tensor.data == tensor.data &&
      slot->tensor.encoding == tensor.encoding &&
      std::equal(tensor.ne, tensor.ne + kAxes, slot->tensor.ne)) {
    tensor.packed = &slot->packed;
  }
}

void Buffer::PrepareToRead(const Node& tensor, Extent bytes) const {
  for (const Slot* slot; (slot = Find(bytes)) != nullptr;
       bytes.end = ExtentOf(slot->tensor).begin) {
    if (slot->is_plain()) continue;
    Abort(tensor,
          "it is packed and not mapped from a file, so it cannot be read back "
          "or changed in part");
  }
}

void Buffer::PrepareToWrite(const Node& tensor, Extent bytes) {
  PrepareToRead(tensor, bytes);
  Reclaim(tensor, bytes);
}

void Buffer::Reclaim(const Node& tensor, Extent bytes) {
  while (const Slot* const found = Find(bytes)) {
    bytes.end = ExtentOf(found->tensor).begin;
    Slot& slot = slots_.at(bytes.end);
    ++revision;
    if (slot.file == nullptr) {
      slots_.erase(bytes.end);
      continue;
    }
    slot.packed = {};
    if (!std::exchange(slot.is_private, true) &&
        !MakePrivate(DataOf(slot.tensor))) {
      Abort(tensor, "there is no memory for a copy that can be changed");
    }
  }
}

void Buffer::Clear(uint8_t value) {
  Reclaim({}, {0, UINTPTR_MAX});
  for (const auto& [data, slot] : slots_) {
    std::memset(slot.tensor.data, value, BytesOf(slot.tensor));
  }
  std::memset(base(), value, bytes_);
}

}  // namespace narrowmm::llama_cpp
