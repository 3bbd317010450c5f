#include "narrowmm/llama_cpp/isa.h"

#include <cstdlib>

#include "absl/status/statusor.h"
#include "narrowmm/base/status.h"

namespace narrowmm::llama_cpp {
namespace {

Isa chosen;

}  // namespace

absl::Status ChooseIsa() {
  const char* const name = std::getenv("NARROWMM_ISA");
  if (name == nullptr || *name == 0) {
    chosen = BestIsa();
    if (chosen != Isa::kBaseline) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "this CPU has neither AVX2 nor Arm's dot product");
  }
  const absl::StatusOr<Isa> isa = IsaFromName(name);
  if (!isa.ok()) return Invalid("in NARROWMM_ISA, ", isa.status().message());
  chosen = *isa;
  if (IsSupported(chosen)) return absl::OkStatus();
  return Invalid("NARROWMM_ISA is ", name, ", which this CPU cannot run");
}

Isa ChosenIsa() { return chosen; }

}  // namespace narrowmm::llama_cpp
