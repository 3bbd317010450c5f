// NumPy's .npy files.

#ifndef NARROWMM_FORMATS_NPY_H_
#define NARROWMM_FORMATS_NPY_H_

#include <cstdint>
#include <string>

#include "absl/base/attributes.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm {

// Whether `bytes` begins as an npy file does.
bool LooksLikeNpy(absl::string_view bytes);

// Reads floats, integers or bools, in C or Fortran order. The tensor has no
// name. Little-endian floats have the type "F16", "F32" or "F64", and the
// others NumPy's own name, such as ">f4" or "<i8".
absl::StatusOr<Tensor> ParseNpy(
    absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

// What precedes the row-major f32 values in an npy file of that shape.
std::string NpyHeader(absl::Span<const int64_t> shape);

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_NPY_H_
