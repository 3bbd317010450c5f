// How formats/ makes the family's weights of a floating-point tensor.

#ifndef NARROWMM_GEMM_FP16_IMPORT_H_
#define NARROWMM_GEMM_FP16_IMPORT_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/isa.h"
#include "narrowmm/internal/dense/importer.h"

namespace narrowmm::internal {

// Fails if fp16 would leave the row, whose `cols` f32 lie `step` bytes apart,
// with a relative L2 error above 1e-3. It needs the default floating-point
// mode.
absl::Status CheckFp16Keeps(const std::byte* values, int64_t step, int64_t cols,
                            int64_t row);

// From rows of the GGUF type with that id: F32, F16 or BF16. From F32 to fp16,
// each must pass CheckFp16Keeps.
template <typename Stored>
PanelImporter FloatImporter(uint32_t gguf_id, Isa isa, int64_t rows,
                            int64_t cols);

// From rows of F8_E4M3, with no scales.
PanelImporter Fp8Importer(int64_t rows, int64_t cols);

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_FP16_IMPORT_H_
