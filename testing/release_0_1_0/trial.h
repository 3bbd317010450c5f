// Hashing results, and comparing the hash with that of the release.

#ifndef NARROWMM_TESTING_RELEASE_0_1_0_TRIAL_H_
#define NARROWMM_TESTING_RELEASE_0_1_0_TRIAL_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"
#include "testing/release_0_1_0/inputs.h"

namespace narrowmm::release_0_1_0 {

// One run of some calls: the context to give them, and a hash of their results.
class Trial {
 public:
  Trial() = default;
  Trial(Context* context, bool lends_scratch)
      : context_(context), lends_scratch_(lends_scratch) {}

  // May be null.
  Context* context() const { return context_; }
  uint64_t hash() const { return hash_; }

  // In a trial that lends scratch, lends just what ScratchBytes asks for.
  template <typename... Args>
  void LendScratchFor(const Args&... args) {
    if (lends_scratch_) Lend(ScratchBytes(args..., context_).value());
  }

  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  void Add(T value) {
    hash_ = Mix(hash_ ^ static_cast<uint64_t>(value));
  }
  // All NaNs hash alike, since their sign and payload are not promised.
  void Add(float value) {
    const auto bits = BitCast<uint32_t>(value);
    Add((bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FC00000 : bits);
  }
  void Add(Float16 value) {
    Add((value.bits & 0x7FFF) > 0x7C00 ? 0x7E00 : value.bits);
  }
  void Add(absl::string_view bytes);

  template <typename T>
  void Add(const std::vector<T>& values) {
    Add(values.size());
    for (const T& value : values) Add(value);
  }
  // The gaps count, because nothing may write to them.
  template <typename T>
  void Add(const Matrix<T>& matrix) {
    Add(matrix.storage());
  }
  template <typename T>
  void Add(MatrixView<T> view) {
    for (int64_t r = 0; r < view.rows(); ++r) {
      for (int64_t c = 0; c < view.cols(); ++c) Add(view(r, c));
    }
  }

 private:
  void Lend(size_t bytes);

  Context* context_ = nullptr;
  bool lends_scratch_ = false;
  std::vector<std::byte> scratch_;
  uint64_t hash_ = 0;
};

void ExpectOk(const absl::Status& status);

// Runs `calls` once, with no context.
void ExpectHash(uint64_t released, absl::FunctionRef<void(Trial&)> calls);

// Runs `calls` with no context, on every supported instruction set, and on two
// executors; with the context's own scratch and with lent. One hash fits all.
void ExpectHashEverywhere(uint64_t released,
                          absl::FunctionRef<void(Trial&)> calls);

}  // namespace narrowmm::release_0_1_0

#endif  // NARROWMM_TESTING_RELEASE_0_1_0_TRIAL_H_
