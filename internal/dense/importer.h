// How a family makes panels of rows that are as a file stores them.

#ifndef NARROWMM_INTERNAL_DENSE_IMPORTER_H_
#define NARROWMM_INTERNAL_DENSE_IMPORTER_H_

#include <cstddef>
#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "narrowmm/internal/dense/source_rows.h"
#include "narrowmm/internal/runtime/packed_bytes.h"

namespace narrowmm::internal {

struct PanelImporter {
  PackedKind kind;
  PackedShape shape;
  int64_t panel_bytes;
  // Fails if a value cannot be packed.
  std::function<absl::Status(const SourceRows& source)> check;
  // Writes all `panel_bytes`, from rows that have passed.
  std::function<void(const SourceRows& source, std::byte* panel)> pack;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_IMPORTER_H_
