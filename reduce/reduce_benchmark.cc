#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "narrowmm/benchmarks/harness.h"
#include "narrowmm/reduce/reduce.h"

namespace narrowmm::bench {
namespace {

Job SumJob(int64_t rows, int64_t cols, bool along_rows) {
  const auto values = SharedGaussians(rows, cols);
  const auto in = SharedMatrix<Float16>(rows, cols);
  std::transform(values->view().row(0), values->view().row(rows),
                 in->view().data(), ToFloat16);
  const auto out = SharedMatrix<float>(1, along_rows ? rows : cols);
  return {[=](Context* context) {
            const auto sums =
                absl::MakeSpan(out->view().data(), out->view().cols());
            return along_rows ? SumRows(in->view(), sums, {}, context)
                              : SumColumns(in->view(), sums, {}, context);
          },
          0, Limit::kReadHalves, rows * cols * int64_t{sizeof(Float16)}};
}

}  // namespace

void AddJobs() {
  constexpr std::pair<int64_t, int64_t> kShapes[] = {
      {49, 2048}, {4096, 1024}, {65536, 24}, {1'000'000, 1}, {999, 333}};
  for (const bool along_rows : {false, true}) {
    for (const auto& shape : kShapes) {
      AddJob(absl::StrCat(along_rows ? "rows/" : "columns/", shape.first, "x",
                          shape.second),
             [=] { return SumJob(shape.first, shape.second, along_rows); });
    }
  }
}

}  // namespace narrowmm::bench
