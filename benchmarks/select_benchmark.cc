// Times making a shortlist beside the full product that it replaces.

#include <cstdint>
#include <vector>

#include "absl/strings/str_format.h"
#include "narrowmm/internal/os/cpu_name.h"
#include "narrowmm/internal/runtime/timing.h"
#include "narrowmm/testing/dense_formats.h"

namespace narrowmm::bench {
namespace {

constexpr int64_t kVocabulary = 49152;
constexpr int64_t kDepth = 512;
constexpr int64_t kShortlist = 2000;

void Measure(const test::DenseFormat& format) {
  test::Random random(1);
  std::vector<int64_t> channels(kVocabulary);
  for (int64_t& channel : channels) channel = random.Int(0, 60);
  const DenseWeights weights =
      format.make(61, kDepth, random).Select(channels).value();
  const test::Matrix<float> x = random.Gaussians(1, kDepth);
  test::Matrix<float> y(1, kVocabulary);

  channels.resize(kShortlist);
  for (int64_t& channel : channels) channel = random.Int(0, kVocabulary - 1);
  const auto select = [&] {
    // Other channels each time, or the cache would hold them.
    for (int64_t& channel : channels) channel = (channel + 4001) % kVocabulary;
    weights.Select(channels).value();
  };
  std::vector<double> times;
  std::vector<double> ratios;
  for (int round = 0; round < 9; ++round) {
    times.push_back(SecondsPerCall(select, 0.01));
    ratios.push_back(
        times.back() /
        SecondsPerCall([&] { MatMul(x, weights, y).IgnoreError(); }, 0.01));
  }
  absl::PrintF("%-10s %6.0f us, %.2f of the product's time\n", format.name,
               1e6 * Median(times), Median(ratios));
}

}  // namespace
}  // namespace narrowmm::bench

int main() {
  absl::PrintF("%s. Selecting 2,000 of 49,152 channels at K = 512:\n",
               narrowmm::internal::CpuName());
  for (const auto& format : narrowmm::test::AllDenseFormats()) {
    narrowmm::bench::Measure(format);
  }
}
