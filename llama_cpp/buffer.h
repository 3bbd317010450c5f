// Memory that the host keeps tensors in, and the packed weights among them.
//
// A tensor that comes from a mapped file keeps the file as its data, packed or
// not. That costs no memory until ggml reads it, and lets ggml do with the
// tensor whatever the plug-in cannot.

#ifndef NARROWMM_LLAMA_CPP_BUFFER_H_
#define NARROWMM_LLAMA_CPP_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>

#include "absl/strings/string_view.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/llama_cpp/node.h"
#include "narrowmm/llama_cpp/packed_tensor.h"
#include "narrowmm/llama_cpp/pages.h"
#include "narrowmm/llama_cpp/schedule.h"

namespace narrowmm::llama_cpp {

class Buffer {
 public:
  // Null if there is no such memory.
  static std::unique_ptr<Buffer> Allocate(size_t bytes);
  ~Buffer();

  static bool AnyExists();
  // Changes whenever any buffer's packed weights do, which outdates all steps.
  static uint64_t Revision();

  void* base() const { return memory_.get(); }

  // The host announces its tensors and their views before it loads them.
  void Expect() { ++unloaded_; }
  void ExpectView(const void* data_of_root);

  // Takes all of `tensor`, and returns where its data is from now on.
  void* Load(const Node& tensor, absl::string_view source, bool may_pack);

  // For a host that writes tensors before it says what they are: packs one that
  // is here in ggml's layout, and gives that memory back. It is tried once.
  void Pack(const Node& tensor, Executor& executor);
  bool HasTried(const Node& tensor) const;

  // If not, weights that are mapped from a file stay there, unpacked.
  bool fits_in_memory() const { return fits_in_memory_; }

  // Sets `packed` and `is_plain` for a tensor that is no view.
  void Describe(Node& tensor) const;

  // These end the program unless `bytes` of the tensor have ggml's layout.
  void PrepareToRead(const Node& tensor, Extent bytes) const;
  void PrepareToWrite(const Node& tensor, Extent bytes);

  void Clear(uint8_t value);

 private:
  // A tensor that is more than plain bytes in the buffer.
  struct Slot {
    bool is_plain() const { return file != nullptr || packed.empty(); }

    Node tensor;           // Only its type, its shape and its data stay valid.
    Pages file = nullptr;  // Its data, if that is not in the buffer.
    PackedTensor packed = {};
    Pages memory = nullptr;   // Of `packed`, if that is not in the buffer.
    bool is_private = false;  // Whether `file` has become a copy.
  };

  Buffer(Pages memory, size_t bytes);

  void StartLoading();
  void FinishLoading();
  PackedTensor PackInPlace(const Node& tensor, absl::string_view source,
                           bool is_mapped);
  void* Place(const Node& tensor, absl::string_view source, bool may_pack);
  // The last one that has any of those bytes as its data, or null.
  const Slot* Find(Extent bytes) const;
  // Leaves `bytes` writable, and forgets what was packed from them.
  void Reclaim(const Node& tensor, Extent bytes);

  Pages memory_;
  size_t bytes_;
  bool fits_in_memory_;
  bool is_loading_ = false;
  bool should_lock_ = false;
  int64_t unloaded_ = 0;
  std::set<const void*> viewed_;
  FileMapper mapper_;
  std::unique_ptr<ThreadPool> pool_;  // While tensors are being loaded.
  std::map<uintptr_t, Slot> slots_;   // By their data.
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_BUFFER_H_
