// What libFuzzer calls. The variable FUZZ_TARGET names the target.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "absl/strings/string_view.h"
#include "narrowmm/testing/fuzz/targets.h"

namespace narrowmm::test {
namespace {

const FuzzTarget& ChosenTarget() {
  const auto name = absl::NullSafeStringView(std::getenv("FUZZ_TARGET"));
  for (const FuzzTarget& target : FuzzTargets()) {
    if (name == target.name) return target;
  }
  std::cerr << "There is no fuzz target \"" << name << "\".\n";
  std::_Exit(2);
}

}  // namespace
}  // namespace narrowmm::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto& target = narrowmm::test::ChosenTarget();
  target.run({reinterpret_cast<const char*>(data), size}).IgnoreError();
  return 0;
}
