// A forced instruction set is the one that runs.

#include <cstdint>
#include <string>

#include "gtest/gtest.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/jobs.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/task_probe.h"

namespace narrowmm::test {

namespace {

NARROWMM_ISA_SUITE(DispatchTest);

// The kernels that products of integers, and all others, should take.
struct Expected {
  Isa integers;
  Isa others;
};

Expected ExpectedFor(Isa isa) {
  switch (isa) {
    case Isa::kAmx:
    case Isa::kAvx512Bf16:
    case Isa::kAvx512Vnni:
      return {Isa::kAvx512Vnni, Isa::kAvx512};
    case Isa::kAvxVnni:
      return {Isa::kAvxVnni, Isa::kAvx2};
    case Isa::kNeonDotprod:
    case Isa::kNeonI8mm:
      return {isa, Isa::kBaseline};
    default:
      return {isa, isa};
  }
}

TEST_P(DispatchTest, EachFamilyTakesTheKernelsOfTheForcedSet) {
  using ::testing::AnyOf;
  const Expected expected = ExpectedFor(GetParam());
  for (const Family& family : AllFamilies()) {
    const std::string name = family.name;
    const bool integers = name == "gemm_int" || name == "int4_block" ||
                          name == "gguf" || name == "low_bit" ||
                          name == "packing" || name == "zero_points";
    for (uint64_t seed = 0; seed < 20; ++seed) {
      SCOPED_TRACE(name + " " + std::to_string(seed));
      const Job job = family.make_job({seed}, nullptr);
      Context context = ContextFor(GetParam());
      TaskProbe probe(context, 1, TaskProbe::Order::kForward);
      probe.Record();
      ASSERT_OK(job(&context).status());
      const bool has_own_set =
          name == "rounded_bf16" && GetParam() == Isa::kAvx512Bf16;
      const Isa own = has_own_set ? GetParam()
                      : integers  ? expected.integers
                                  : expected.others;
      EXPECT_THAT(probe.isas(), ::testing::Contains(own));
      // Some jobs of these have integer products.
      const Isa also = name != "host_attention" && name != "narrow" ? own
                       : name != "narrow" && GetParam() == Isa::kNeonI8mm
                           ? Isa::kNeonDotprod
                           : expected.integers;
      EXPECT_THAT(probe.isas(), ::testing::Each(AnyOf(
                                    own, also, expected.others, GetParam())));
      if (name == "int4_block") {
        EXPECT_THAT(
            probe.isas(),
            ::testing::Contains(GetParam() == Isa::kAmx ? Isa::kAmx : own));
      }
    }
  }
}

}  // namespace

}  // namespace narrowmm::test
