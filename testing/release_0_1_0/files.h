// The bytes of files in each format, written without the library.

#ifndef NARROWMM_TESTING_RELEASE_0_1_0_FILES_H_
#define NARROWMM_TESTING_RELEASE_0_1_0_FILES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace narrowmm::release_0_1_0 {

struct StoredTensor {
  std::string name;
  std::string type;
  std::vector<int64_t> shape;  // Outermost first.
  std::string data;
};

// `type` is F64 or one of the GGUF types that the release imports. The last
// dimension is rounded up to whole blocks.
StoredTensor RandomTensor(const std::string& name, const std::string& type,
                          std::vector<int64_t> shape);

// It also has the keys "count" (7), "ratio" (0.5), "flag" (true), "name"
// ("tiny") and "words" ("a" and "bc").
std::string GgufBytes(const std::vector<StoredTensor>& tensors,
                      uint32_t version = 3);
std::string SafetensorsBytes(const std::vector<StoredTensor>& tensors);
std::string NpyBytes(const StoredTensor& tensor, bool fortran_order = false);

// Square matrices with three entries in most rows, all below the diagonal.
std::string MtxText(int64_t size, absl::string_view field,
                    absl::string_view symmetry);
std::string SmtxText(int64_t size);

// A path in the test's own folder.
std::string TempPath(absl::string_view name);

}  // namespace narrowmm::release_0_1_0

#endif  // NARROWMM_TESTING_RELEASE_0_1_0_FILES_H_
