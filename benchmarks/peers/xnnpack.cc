// XNNPACK's conversion from f32 to int8.

#include <xnnpack.h>

#include <cstdint>

#include "narrowmm/benchmarks/peers/worker.h"

namespace narrowmm::peers {

Runner Prepare(const Job& job) {
  const auto x = job.Input<float>("x");
  const Array<int8_t> codes(job.n);
  pthreadpool_t pool =
      job.threads > 1 ? pthreadpool_create(job.threads) : nullptr;
  xnn_operator_t convert = nullptr;
  if (xnn_initialize(nullptr) != xnn_status_success ||
      xnn_create_convert_nc_f32_qs8(1, 1, 1, 1 / kMultiplier, 0, -127, 127, 0,
                                    &convert) != xnn_status_success ||
      xnn_setup_convert_nc_f32_qs8(convert, job.n, x.data(), codes.data(),
                                   pool) != xnn_status_success) {
    Decline("its operator could not be set up");
  }
  return {[convert, pool, x] { xnn_run_operator(convert, pool); },
          ResultIn(codes)};
}

}  // namespace narrowmm::peers
