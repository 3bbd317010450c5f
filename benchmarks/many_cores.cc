// Estimates how well products would use more cores than this machine has.
//
// It times each of a call's real tasks alone, and then deals those times to the
// cores in order, each to the first that is free. It ignores all that cores
// share, above all the bandwidth of memory and of the last cache.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "narrowmm/benchmarks/sparse.h"
#include "narrowmm/experts/experts.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/sparse.h"
#include "narrowmm/internal/os/cpu_name.h"
#include "narrowmm/internal/runtime/owned_matrix.h"
#include "narrowmm/internal/runtime/timing.h"
#include "narrowmm/testing/dense_formats.h"
#include "narrowmm/testing/task_probe.h"

ABSL_FLAG(std::string, only, "", "Keeps the cases whose name contains it.");
ABSL_FLAG(int, cores, 0, "How many to simulate, in place of each case's own.");
ABSL_FLAG(int, rounds, 7, "How many rounds to take the median of.");
ABSL_FLAG(std::vector<std::string>, matrices, {},
          "Matrix Market or smtx files to add to the sparse cases.");

namespace narrowmm::bench {
namespace {

using Floats = internal::OwnedMatrix<float>;
using Multiply = std::function<absl::Status(Context*)>;
using test::TaskProbe;

constexpr double kForkAndJoinSeconds = 2e-6;

double SecondsOf(const Multiply& multiply, Context& context) {
  const auto start = std::chrono::steady_clock::now();
  const absl::Status status = multiply(&context);
  const auto end = std::chrono::steady_clock::now();
  if (!status.ok()) {
    std::cerr << status.message() << "\n";
    std::exit(1);
  }
  return std::chrono::duration<double>(end - start).count();
}

// `loops` has the same one from each round. A task's time is its median, since
// one interrupt would otherwise decide a short call.
double SecondsOnCores(const std::vector<TaskProbe::Loop>& loops) {
  std::vector<double> busy(loops[0].workers);
  const size_t tasks = loops[0].seconds.size();
  for (size_t task = 0; task < tasks; ++task) {
    std::vector<double> times(loops.size());
    for (size_t i = 0; i < loops.size(); ++i) times[i] = loops[i].seconds[task];
    *std::min_element(busy.begin(), busy.end()) += Median(times);
  }
  const bool forks = busy.size() > 1 && tasks > 1;
  return *std::max_element(busy.begin(), busy.end()) +
         (forks ? kForkAndJoinSeconds : 0);
}

void Simulate(const std::string& name, int cores, const Multiply& multiply) {
  if (absl::GetFlag(FLAGS_cores) > 0) cores = absl::GetFlag(FLAGS_cores);
  Context alone;
  Context many;
  TaskProbe probe(many, cores, TaskProbe::Order::kByWorker);
  SecondsOf(multiply, alone);
  SecondsOf(multiply, many);
  probe.Record();

  std::vector<double> one_core;
  std::vector<double> outside_tasks;
  std::map<size_t, std::vector<TaskProbe::Loop>> loops;
  // Short calls get more rounds.
  double spent = 0;
  for (int round = 0; round < absl::GetFlag(FLAGS_rounds) || spent < 0.1;
       ++round) {
    spent += one_core.emplace_back(SecondsOf(multiply, alone));
    const size_t first = probe.loops().size();
    outside_tasks.push_back(SecondsOf(multiply, many));
    for (size_t i = first; i < probe.loops().size(); ++i) {
      outside_tasks.back() -= probe.loops()[i].elapsed;
      loops[i - first].push_back(probe.loops()[i]);
    }
  }
  double simulated = Median(outside_tasks);
  for (const auto& [place, rounds] : loops) simulated += SecondsOnCores(rounds);
  absl::PrintF("%-44s %5d %12.0f %9.0f%%\n", name, cores,
               1e6 * Median(one_core),
               100 * Median(one_core) / (cores * simulated));
}

bool IsWanted(const std::string& name) {
  return absl::StrContains(name, absl::GetFlag(FLAGS_only));
}

Floats Gaussians(int64_t rows, int64_t cols) {
  Floats matrix = Floats::Allocate(rows, cols).value();
  test::Random random(1);
  std::generate_n(matrix.view().data(), rows * cols,
                  [&] { return random.Gaussian(); });
  return matrix;
}

// A few channels over and over, which are much quicker to make.
DenseWeights Repeated(const DenseWeights& few, int64_t rows) {
  std::vector<int64_t> channels(rows);
  for (int64_t i = 0; i < rows; ++i) channels[i] = i % few.rows();
  return few.Select(channels).value();
}

DenseWeights FewChannels(const test::DenseFormat& format, int64_t k) {
  test::Random random(1);
  return format.make(61, k, random);
}

void SimulateDense(const test::DenseFormat& format, int64_t m, int64_t k,
                   int64_t n, int cores) {
  const std::string name = absl::StrCat(format.name, " ", m, "x", k, "x", n);
  if (!IsWanted(name)) return;
  const DenseWeights weights = Repeated(FewChannels(format, k), n);
  const Floats x = Gaussians(m, k);
  Floats y = Gaussians(m, n);
  Simulate(name, cores, [&](Context* context) {
    return MatMul(x.view(), weights, y.view(), {}, context);
  });
}

// One token. Each call chooses the next experts, which no cache holds.
void SimulateExperts(const test::DenseFormat& format, int count, int64_t k,
                     int64_t n, int each_chooses) {
  const std::string name =
      absl::StrCat(format.name, " experts, ", each_chooses, " of ", count);
  if (!IsWanted(name)) return;
  // In one buffer, as ImportExperts has them.
  const DenseWeights one = Repeated(FewChannels(format, k), n);
  const absl::string_view bytes = one.bytes();
  auto memory =
      internal::OwnedMatrix<char>::Allocate(count, bytes.size()).value();
  std::vector<DenseWeights> experts(count);
  for (int e = 0; e < count; ++e) {
    char* const place = memory.view().row(e);
    bytes.copy(place, bytes.size());
    experts[e] = DenseWeights::View({place, bytes.size()}).value();
  }
  const Floats x = Gaussians(1, k);
  Floats y = Gaussians(each_chooses, n);
  std::vector<int32_t> chosen(each_chooses);
  Simulate(name, 32, [&](Context* context) {
    std::iota(chosen.begin(), chosen.end(), (chosen[0] + each_chooses) % count);
    return MatMulExperts(x.view(), experts, {chosen.data(), 1, each_chooses},
                         y.view(), {}, context);
  });
}

void SimulateSparse(const std::string& name,
                    const std::function<OwnedCsr()>& make) {
  if (!IsWanted("spmm " + name)) return;
  const OwnedCsr csr = make();
  const SparseWeights a = SparseWeights::FromCsr(csr.view()).value();
  const Floats b = Gaussians(a.cols(), 256);
  Floats c = Gaussians(a.rows(), 256);
  Simulate("spmm " + name, 16, [&](Context* context) {
    return MatMul(a, b.view(), c.view(), {}, context);
  });
}

// The last row is full, and has as many entries as all the others.
OwnedCsr WithOneFullRow(int32_t nodes) {
  OwnedCsr csr = UniformMatrix(200, nodes, 0.005);
  for (int32_t col = 0; col < nodes; ++col) csr.columns.push_back(col);
  csr.values.resize(csr.columns.size(), 1);
  csr.offsets.push_back(csr.columns.size());
  return csr;
}

void SimulateAll() {
  absl::PrintF("%s, %s. Shared bandwidth is ignored.\n%-44s %5s %12s %10s\n",
               internal::CpuName(), IsaName(BestIsa()), "", "cores",
               "one core, us", "efficiency");
  const std::vector<test::DenseFormat> formats = test::AllDenseFormats();
  for (const auto& format : formats) SimulateDense(format, 512, 4096, 4096, 64);
  for (const auto& format : formats) SimulateDense(format, 1, 4096, 14336, 32);
  for (const auto& format : formats) {
    if (format.name == "Q4_K") SimulateExperts(format, 128, 2048, 768, 8);
    if (format.name == "MXFP4") SimulateExperts(format, 32, 2880, 2880, 4);
  }
  SimulateSparse("skewed graph", [] { return PowerLawGraph(100'000); });
  SimulateSparse("half in one row", [] { return WithOneFullRow(100'000); });
  for (const std::string& path : absl::GetFlag(FLAGS_matrices)) {
    SimulateSparse(path.substr(path.rfind('/') + 1), [&] {
      const SparseFile file =
          ParseSparse(MappedFile::Open(path).value().bytes()).value();
      return FromTriples(file.rows(), file.cols(),
                         {file.triples().begin(), file.triples().end()});
    });
  }
}

}  // namespace
}  // namespace narrowmm::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  narrowmm::bench::SimulateAll();
}
