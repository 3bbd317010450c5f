#include "narrowmm/internal/math/activation.h"

#include "narrowmm/base/status.h"

namespace narrowmm::internal {

absl::StatusOr<ActivationKernel> ChooseActivation(const Call& call,
                                                  Activation activation) {
  NARROWMM_ASSIGN_OR_RETURN(const ActivationKernels* kernels,
                            call.Choose<ActivationKernels>());
  switch (activation) {
    case Activation::kNone:
      return kernels->identity;
    case Activation::kSilu:
      return kernels->silu;
    case Activation::kGelu:
      return kernels->gelu;
    case Activation::kGeluTanh:
      return kernels->gelu_tanh;
  }
  return Invalid("there is no activation ", static_cast<int>(activation));
}

}  // namespace narrowmm::internal
