// The check of a call that can work in place.

#ifndef NARROWMM_INTERNAL_RUNTIME_IN_PLACE_H_
#define NARROWMM_INTERNAL_RUNTIME_IN_PLACE_H_

#include "absl/status/status.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {

// Checks that both are sound and have one shape, and that they are either the
// same matrix or share no element.
inline absl::Status CheckInPlace(const Operand& output, const Operand& input) {
  NARROWMM_RETURN_IF_ERROR(CheckMatrix(input));
  NARROWMM_RETURN_IF_ERROR(CheckShape(output, input.rows, input.cols));
  const bool same = output.address == input.address &&
                    (output.stride == input.stride || input.rows <= 1);
  return same ? absl::OkStatus() : CheckOperands(output, {input});
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_RUNTIME_IN_PLACE_H_
