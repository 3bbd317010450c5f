// One fuzz target for each parser.

#ifndef NARROWMM_TESTING_FUZZ_TARGETS_H_
#define NARROWMM_TESTING_FUZZ_TARGETS_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace narrowmm::test {

struct FuzzTarget {
  // Also that of its folder in inputs/.
  const char* name;
  // Parses the bytes and uses all that they give, as far as a multiplication.
  // Returns the parser's verdict, and aborts where a contract is broken.
  absl::Status (*run)(absl::string_view bytes);
};

absl::Span<const FuzzTarget> FuzzTargets();

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_FUZZ_TARGETS_H_
