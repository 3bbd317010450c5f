// Prints this machine's limits, which the other benchmarks give shares of.

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "narrowmm/benchmarks/harness.h"

namespace narrowmm::bench {
namespace {

void AddLimit(const std::string& name, Limit limit, int64_t bytes = 0) {
  benchmark::RegisterBenchmark(name, [=](benchmark::State& state) {
    const LimitMeter meter(limit, bytes, ChosenIsa());
    std::vector<double> rates;
    while (state.KeepRunning()) rates.push_back(meter.Measure());
    state.counters[bytes == 0 ? "GOP/s" : "GB/s"] = Median(rates) / 1e9;
  })->Iterations(15);
}

}  // namespace

void AddJobs() {
  AddLimit("fma", Limit::kFma);
  AddLimit("byte_products", Limit::kByteProducts);
  AddLimit("exact_byte_products", Limit::kExactByteProducts);
  AddLimit("short_products", Limit::kShortProducts);
  AddLimit("widen_fp16", Limit::kReadHalves, 16 << 10);
  for (const int64_t kib : {16, 256, 2 << 10, 8 << 10, 32 << 10, 320 << 10}) {
    AddLimit(absl::StrCat("read/", kib, "KiB"), Limit::kRead, kib << 10);
  }
}

}  // namespace narrowmm::bench
