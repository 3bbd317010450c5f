#include "narrowmm/benchmarks/harness.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "benchmark/benchmark.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/internal/os/cpu_name.h"

ABSL_FLAG(std::string, isa, "",
          "The instruction set; the best one by default.");
ABSL_FLAG(int, threads, 1, "How many threads to use.");
ABSL_FLAG(int, rounds, 15, "How many rounds to take the median of.");
ABSL_FLAG(std::vector<std::string>, shapes, {},
          "Dense shapes to use instead of the usual ones, as MxKxN,MxKxN.");

namespace narrowmm::bench {
namespace {

constexpr double kRoundSeconds = 0.02;

[[noreturn]] void Fail(absl::string_view message) {
  std::cerr << message << "\n";
  std::exit(1);
}

double TimeRound(const Job& job, Context& context) {
  return SecondsPerCall(
      [&] {
        const absl::Status status = job.run(&context);
        if (!status.ok()) Fail(status.message());
      },
      kRoundSeconds);
}

void Measure(benchmark::State& state, const Job& job) {
  const int threads = absl::GetFlag(FLAGS_threads);
  const LimitMeter meter(job.limit, std::max(job.bytes, job.footprint),
                         ChosenIsa());
  const double work =
      job.bytes != 0 ? static_cast<double>(job.bytes) : job.operations;
  Context context;
  context.set_isa(ChosenIsa());
  std::vector<double> times;
  std::vector<double> shares;
  std::vector<double> speedups;
  while (state.KeepRunning()) {
    double least_seconds = work / meter.Measure();
    if (job.also_limit.has_value()) {
      const double rate = LimitMeter(*job.also_limit, 0, ChosenIsa()).Measure();
      least_seconds = std::max(least_seconds, job.operations / rate);
    }
    double seconds = TimeRound(job, context);
    shares.push_back(least_seconds / seconds);
    if (threads > 1) {
      ThreadPool pool(threads, ThreadPool::Idle::kSpin);
      context.set_executor(&pool);
      const double alone = std::exchange(seconds, TimeRound(job, context));
      speedups.push_back(alone / seconds);
      context.set_executor(nullptr);
    }
    times.push_back(seconds);
    state.SetIterationTime(seconds);
  }
  if (job.operations != 0) {
    state.counters["GOP/s"] = job.operations / Median(times) / 1e9;
  }
  if (job.bytes != 0) state.counters["GB/s"] = work / Median(times) / 1e9;
  state.counters["share"] = Median(shares);
  if (threads > 1) state.counters["speedup"] = Median(speedups);
}

}  // namespace

void AddJob(const std::string& name, const std::function<Job()>& make) {
  benchmark::RegisterBenchmark(
      name, [make](benchmark::State& state) { Measure(state, make()); })
      ->Iterations(absl::GetFlag(FLAGS_rounds))
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

Isa ChosenIsa() {
  const std::string name = absl::GetFlag(FLAGS_isa);
  const absl::StatusOr<Isa> isa = name.empty() ? BestIsa() : IsaFromName(name);
  if (!isa.ok()) Fail(isa.status().message());
  if (!IsSupported(*isa)) Fail(name + " is not supported on this CPU");
  return *isa;
}

std::vector<std::vector<int64_t>> ChosenShapes() {
  std::vector<std::vector<int64_t>> shapes;
  for (const std::string& text : absl::GetFlag(FLAGS_shapes)) {
    std::vector<int64_t>& shape = shapes.emplace_back();
    for (const absl::string_view size : absl::StrSplit(text, 'x')) {
      if (!absl::SimpleAtoi(size, &shape.emplace_back()) || shape.back() < 1) {
        shape.clear();
      }
    }
    if (shape.size() != 3) Fail(text + " is not a shape such as 8x256x256");
  }
  return shapes;
}

}  // namespace narrowmm::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  absl::ParseCommandLine(argc, argv);
  benchmark::AddCustomContext("cpu", narrowmm::internal::CpuName());
  benchmark::AddCustomContext(
      "isa", std::string(IsaName(narrowmm::bench::ChosenIsa())));
  narrowmm::bench::AddJobs();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
