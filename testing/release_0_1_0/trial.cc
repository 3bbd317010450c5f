#include "testing/release_0_1_0/trial.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "narrowmm/base/executor.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/base/thread_pool.h"

namespace narrowmm::release_0_1_0 {
namespace {

// A host's own executor, in the least convenient order that is allowed.
class BackwardExecutor final : public Executor {
 public:
  int Concurrency() const override { return 5; }
  void ParallelFor(int count, absl::FunctionRef<void(int)> task) override {
    EXPECT_LE(count, Concurrency());
    for (int i = count - 1; i >= 0; --i) task(i);
  }
};

void Check(uint64_t released, absl::FunctionRef<void(Trial&)> calls,
           Trial trial, absl::string_view setting) {
  calls(trial);
  if (trial.hash() == released) return;
  ADD_FAILURE() << absl::StrCat("With ", setting, " the hash is 0x",
                                absl::Hex(trial.hash(), absl::kZeroPad16),
                                ", but the release's is 0x",
                                absl::Hex(released, absl::kZeroPad16));
}

}  // namespace

void Trial::Add(absl::string_view bytes) {
  Add(bytes.size());
  for (size_t i = 0; i < bytes.size(); i += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[i], std::min(sizeof(word), bytes.size() - i));
    Add(word);
  }
}

void Trial::Lend(size_t bytes) {
  // Scratch may have any alignment and any contents.
  scratch_ = std::vector<std::byte>(bytes + 1, std::byte{0xFF});
  context_->set_scratch(absl::MakeSpan(scratch_).subspan(1));
}

void ExpectOk(const absl::Status& status) {
  EXPECT_TRUE(status.ok()) << status;
}

void ExpectHash(uint64_t released, absl::FunctionRef<void(Trial&)> calls) {
  Check(released, calls, Trial(), "no context");
}

void ExpectHashEverywhere(uint64_t released,
                          absl::FunctionRef<void(Trial&)> calls) {
  ExpectHash(released, calls);
  for (const Isa isa : SupportedIsas()) {
    Context context;
    context.set_isa(isa);
    Check(released, calls, Trial(&context, /*lends_scratch=*/true),
          IsaName(isa));
  }
  ThreadPool pool(3);
  Context pooled(&pool);
  Check(released, calls, Trial(&pooled, /*lends_scratch=*/false), "a pool");
  BackwardExecutor executor;
  Context hosted(&executor);
  Check(released, calls, Trial(&hosted, /*lends_scratch=*/true),
        "the host's executor");
}

}  // namespace narrowmm::release_0_1_0
