// For decline_test: a ggml that the plug-in was not built for.

#include <cstddef>

namespace {
const char* version;
}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the plug-in looks these up.
extern "C" const char* ggml_version() { return version; }
extern "C" const char* ggml_op_name(int /*op*/) { return "NONE"; }
extern "C" size_t ggml_tensor_overhead() { return 1; }
// NOLINTEND(readability-identifier-naming)

// Whether the plug-in takes it, by either of its entries.
extern "C" bool IsTakenAs(const char* claimed, int (*score)(),
                          void* (*init)()) {
  version = claimed;
  return score() != 0 || init() != nullptr;
}
