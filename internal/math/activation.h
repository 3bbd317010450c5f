#ifndef NARROWMM_INTERNAL_MATH_ACTIVATION_H_
#define NARROWMM_INTERNAL_MATH_ACTIVATION_H_

#include "absl/status/statusor.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/internal/math/activation_kernel.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm::internal {

// Fails as Call::Choose does, or if `activation` is none of the enumerators.
absl::StatusOr<ActivationKernel> ChooseActivation(const Call& call,
                                                  Activation activation);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_MATH_ACTIVATION_H_
