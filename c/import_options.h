// The options of an import, as the C++ interface has them.

#ifndef NARROWMM_C_IMPORT_OPTIONS_H_
#define NARROWMM_C_IMPORT_OPTIONS_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "narrowmm/c/boundary.h"
#include "narrowmm/formats/importer.h"

namespace narrowmm::c {

inline absl::StatusOr<ImportOptions> ReadImportOptions(
    const narrowmm_import_options* options) {
  NARROWMM_ASSIGN_OR_RETURN(
      const auto given,
      ReadOptions(options, offsetof(narrowmm_import_options, exact_f32)));
  ImportOptions own;
  own.exact_f32 = given.exact_f32 != 0;
  return own;
}

}  // namespace narrowmm::c

#endif  // NARROWMM_C_IMPORT_OPTIONS_H_
