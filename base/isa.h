// The instruction sets that kernels are built for. All give the same bits, so
// the choice matters only to tests and benchmarks.

#ifndef NARROWMM_BASE_ISA_H_
#define NARROWMM_BASE_ISA_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/isa_enum.h"  // IWYU pragma: export

namespace narrowmm {

// Linux lets a process use AMX only once it has asked, and from then on refuses
// it a sigaltstack of under about 12 KiB. On a CPU with AMX, the library asks
// when it first needs BestIsa() or IsSupported(kAmx), and does without if that
// fails. Calls whose context forces another instruction set never ask.

// Every instruction set, usable here or not, best first.
absl::Span<const Isa> AllIsas();

// Whether this build, this CPU and its operating system can run `isa`.
bool IsSupported(Isa isa);

// The supported instruction sets, best first. Never empty.
std::vector<Isa> SupportedIsas();

// The one that calls use unless their context forces another.
Isa BestIsa();

// The value's name as in "avx512_vnni" for kAvx512Vnni, and back.
absl::string_view IsaName(Isa isa);
absl::StatusOr<Isa> IsaFromName(absl::string_view name);

}  // namespace narrowmm

#endif  // NARROWMM_BASE_ISA_H_
