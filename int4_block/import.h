// How formats/ makes Int4Weights of a GGUF type that this family has a codec
// for.

#ifndef NARROWMM_INT4_BLOCK_IMPORT_H_
#define NARROWMM_INT4_BLOCK_IMPORT_H_

#include <cstdint>

#include "narrowmm/base/isa.h"
#include "narrowmm/internal/dense/importer.h"

namespace narrowmm::internal {

PanelImporter Int4Importer(Isa isa, uint32_t gguf_id, int64_t rows,
                           int64_t cols);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INT4_BLOCK_IMPORT_H_
