// The rates that cores cannot exceed, measured on the spot.

#ifndef NARROWMM_BENCHMARKS_LIMITS_H_
#define NARROWMM_BENCHMARKS_LIMITS_H_

#include <cstdint>

#include "narrowmm/base/buffer.h"
#include "narrowmm/base/executor.h"
#include "narrowmm/base/isa.h"

namespace narrowmm::bench {

enum class Limit {
  // Operations a second. With AMX, both kinds of byte product are its own.
  kFma,
  kByteProducts,       // vpdpbusd; without VNNI, vpmaddubsw and an add.
  kShortProducts,      // vpdpwssd; without VNNI, vpmaddwd and an add.
  kExactByteProducts,  // vpdpbusd; without VNNI, both of those and an add.
  // Bytes a second.
  kRead,
  kReadHalves,  // The lower of kRead and the rate of widening fp16.
};

class LimitMeter {
 public:
  // `bytes` is the size of the buffer, for the limits that read one. The rate
  // is one core's, or with an executor that of all its threads together.
  LimitMeter(Limit limit, int64_t bytes, Isa isa, Executor* executor = nullptr);

  // Takes a few milliseconds, so that it can alternate with what it limits.
  double Measure() const;

 private:
  double ReadRate() const;

  Limit limit_;
  Isa isa_;
  Executor* executor_;
  int threads_;
  internal::Buffer buffer_;
};

}  // namespace narrowmm::bench

#endif  // NARROWMM_BENCHMARKS_LIMITS_H_
