#include "narrowmm/benchmarks/limits.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "narrowmm/benchmarks/kernel.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/timing.h"

namespace narrowmm::bench {
namespace {

constexpr double kSeconds = 0.004;

template <typename Kernels = internal::LimitKernels>
const Kernels* KernelsFor(Isa isa) {
  Context context;
  context.set_isa(isa);
  return internal::KernelsFor<Kernels>(&context).value();
}

double Rate(int64_t (*loop)()) {
  int64_t work = 0;
  const double seconds = SecondsPerCall([&] { work = loop(); }, kSeconds);
  return static_cast<double>(work) / seconds;
}

}  // namespace

LimitMeter::LimitMeter(Limit limit, int64_t bytes, Isa isa, Executor* executor)
    : limit_(limit),
      isa_(isa),
      executor_(executor),
      threads_(executor == nullptr ? 1 : executor->Concurrency()) {
  if (limit != Limit::kRead && limit != Limit::kReadHalves) return;
  buffer_ =
      internal::Buffer::Allocate(internal::RoundUp(bytes, 1024 * threads_))
          .value();
  std::memset(buffer_.data(), 1, buffer_.size());
}

double LimitMeter::Measure() const {
  const internal::LimitKernels& kernels = *KernelsFor(isa_);
  const auto* const amx = KernelsFor<internal::AmxLimitKernels>(isa_);
  switch (limit_) {
    case Limit::kFma:
      return threads_ * Rate(kernels.multiply_floats);
    case Limit::kByteProducts:
      return threads_ * Rate(amx != nullptr ? amx->multiply_bytes
                                            : kernels.multiply_bytes);
    case Limit::kShortProducts:
      return threads_ * Rate(kernels.multiply_shorts);
    case Limit::kExactByteProducts:
      return threads_ * Rate(amx != nullptr ? amx->multiply_bytes
                                            : kernels.multiply_bytes_exactly);
    case Limit::kReadHalves:
      return std::min(ReadRate(), threads_ * Rate(kernels.widen_halves));
    default:
      return ReadRate();
  }
}

// Which way of reading is fastest depends on the CPU and on the cache level.
double LimitMeter::ReadRate() const {
  const auto read = KernelsFor(isa_)->read;
  const auto bytes = static_cast<int64_t>(buffer_.size());
  const int64_t share = bytes / threads_;
  double best = 0;
  struct Way {
    int streams;
    bool prefetch;
  };
  for (const Way way :
       {Way{1, false}, Way{2, false}, Way{4, false}, Way{2, true}}) {
    const auto read_share = [&](int thread) {
      read(buffer_.data() + thread * share, share, way.streams, way.prefetch);
    };
    // Cores share the way to memory, so they must read at the same time.
    const double seconds = SecondsPerCall(
        [&] {
          threads_ == 1 ? read_share(0)
                        : executor_->ParallelFor(threads_, read_share);
        },
        kSeconds);
    best = std::max(best, static_cast<double>(bytes) / seconds);
  }
  return best;
}

}  // namespace narrowmm::bench
