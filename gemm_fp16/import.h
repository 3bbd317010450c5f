// How formats/ makes 16-bit weights of a floating-point tensor.

#ifndef NARROWMM_GEMM_FP16_IMPORT_H_
#define NARROWMM_GEMM_FP16_IMPORT_H_

#include <cstdint>

#include "narrowmm/base/isa.h"
#include "narrowmm/internal/dense/importer.h"

namespace narrowmm::internal {

// From T to Half: from f32, fp16 or bf16 to fp16, and from bf16 to itself.
template <typename Half, typename T>
PanelImporter HalfImporter(Isa isa, int64_t rows, int64_t cols);

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_FP16_IMPORT_H_
