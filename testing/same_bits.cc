// Usage: same_bits GOLDEN [BEST_ISA]
//
// Checks that every instruction set of this CPU gives the hashes in the file
// GOLDEN. With BEST_ISA, it checks that calls choose that set, and only its
// hashes. It does without GoogleTest so that consumers and cross builds can run
// it.

#include <cstdint>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/testing/jobs.h"

namespace narrowmm::test {
namespace {

constexpr uint64_t kSmallJobs = 150;
constexpr uint64_t kLargeJobs = 6;
// qemu 7.2 reads 16 bytes for the 4-byte operand of a scalar FMA.
constexpr Placement kPlacement = {0, Edge::kStart};

std::string Hashes(Isa isa) {
  Context context;
  context.set_isa(isa);
  std::string lines;
  for (const Family& family : AllFamilies()) {
    uint64_t hash = 0;
    for (uint64_t seed = 0; seed < kSmallJobs + kLargeJobs; ++seed) {
      const Job job =
          family.make_job({seed, seed >= kSmallJobs, kPlacement}, &context);
      hash = Mix(hash, job(&context).value());
    }
    absl::StrAppend(&lines, absl::Hex(hash, absl::kZeroPad16), " ", family.name,
                    "\n");
  }
  return lines;
}

bool AllMatch(const char* path, const std::vector<Isa>& isas) {
  std::ostringstream golden;
  golden << std::ifstream(path).rdbuf();
  bool all = true;
  for (const Isa isa : isas) {
    const std::string hashes = Hashes(isa);
    if (hashes == golden.str()) {
      std::cout << IsaName(isa) << " gives the golden hashes\n";
    } else {
      std::cout << IsaName(isa) << " differs from " << path << ":\n" << hashes;
      all = false;
    }
  }
  return all;
}

}  // namespace
}  // namespace narrowmm::test

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::cerr << "Usage: same_bits GOLDEN [BEST_ISA]\n";
    return 2;
  }
  const absl::string_view best = narrowmm::IsaName(narrowmm::BestIsa());
  if (argc == 3 && best != argv[2]) {
    std::cout << "Calls choose " << best << " instead of " << argv[2] << "\n";
    return 1;
  }
  // Under emulation, another CPU has checked each lesser set.
  const std::vector<narrowmm::Isa> isas =
      argc == 3 ? std::vector{narrowmm::BestIsa()} : narrowmm::SupportedIsas();
  return narrowmm::test::AllMatch(argv[1], isas) ? 0 : 1;
}
