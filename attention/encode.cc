// Rounding keys and values for a host's cache.

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/attention.h"
#include "narrowmm/attention/cache_checks.h"
#include "narrowmm/attention/formats.h"
#include "narrowmm/attention/store_kernel.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {

absl::Status EncodeKv(MatrixView<const float> x, KvType type,
                      MatrixView<uint8_t> rows, Context* context) {
  using internal::KvStoreKernels;
  internal::Call call(context, internal::Call::kShareable);
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands({"rows", rows}, {{"x", x}}));
  NARROWMM_RETURN_IF_ERROR(internal::CheckBlocks("row size", type, x.cols()));
  NARROWMM_RETURN_IF_ERROR(internal::CheckShape(
      {"rows", rows}, x.rows(), internal::HeadBytes(type, x.cols())));
  const int64_t alignment = internal::AlignmentOf(type);
  if ((reinterpret_cast<uintptr_t>(rows.data()) | rows.stride()) % alignment !=
      0) {
    return Invalid("the rows must start at multiples of ", alignment, " bytes");
  }
  NARROWMM_ASSIGN_OR_RETURN(const KvStoreKernels* kernels,
                            call.Choose<KvStoreKernels>());
  if (x.empty()) return absl::OkStatus();
  call.Run(call.Workers(static_cast<double>(x.rows() * x.cols())), x.rows(),
           [&](int /*worker*/, int64_t r) {
             kernels->store(type, x.row(r), x.cols(),
                            reinterpret_cast<std::byte*>(rows.row(r)));
           });
  return absl::OkStatus();
}

}  // namespace narrowmm
