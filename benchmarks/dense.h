// The shapes that the dense families are measured on.

#ifndef NARROWMM_BENCHMARKS_DENSE_H_
#define NARROWMM_BENCHMARKS_DENSE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/benchmarks/harness.h"

namespace narrowmm::bench {

struct DenseShape {
  int64_t m;
  int64_t k;
  int64_t n;
  // Whether calls cycle through more copies of the weights than any cache
  // holds.
  bool cold = false;
};

inline std::vector<DenseShape> DenseShapes() {
  std::vector<DenseShape> shapes;
  for (const std::vector<int64_t>& shape : ChosenShapes()) {
    shapes.push_back({shape[0], shape[1], shape[2]});
  }
  if (!shapes.empty()) return shapes;
  return {{1, 4096, 4096},        {1, 4096, 4096, true}, {1, 4096, 14336},
          {1, 4096, 14336, true}, {8, 4096, 4096},       {32, 4096, 4096},
          {128, 768, 3072},       {512, 4096, 4096},     {8, 256, 256}};
}

template <typename Pack, typename Multiply>
Job DenseJob(DenseShape shape, Limit limit, Pack pack, Multiply multiply) {
  constexpr int64_t kColdBytes = int64_t{320} << 20;
  const auto source = SharedGaussians(shape.n, shape.k);
  const auto x = SharedGaussians(shape.m, shape.k);
  const auto y = SharedMatrix<float>(shape.m, shape.n);
  using Weights = typename decltype(pack(source->view()))::value_type;
  const auto copies = std::make_shared<std::vector<Weights>>();
  int64_t footprint = 0;
  do {
    copies->push_back(pack(source->view()).value());
    footprint += copies->back().bytes().size();
  } while (shape.cold && footprint < kColdBytes);

  Job job = {[=, next = size_t{0}](Context* context) mutable {
               if (++next == copies->size()) next = 0;
               return multiply(x->view(), (*copies)[next], y->view(), context);
             },
             2.0 * static_cast<double>(shape.m * shape.k * shape.n), limit};
  if (shape.m == 1) {
    job.limit = Limit::kRead;
    job.bytes = copies->back().bytes().size();
    job.footprint = footprint;
  }
  return job;
}

// Adds a job for each shape. `pack` takes f32 weights and returns a StatusOr of
// a family's. At M = 1 the limit is the bandwidth of reading them instead.
template <typename Pack, typename Options>
void AddDenseJobs(const std::string& name, Limit limit, Pack pack,
                  Options options) {
  for (const DenseShape shape : DenseShapes()) {
    AddJob(absl::StrCat(name, "/", shape.m, "x", shape.k, "x", shape.n,
                        shape.cold ? "/cold" : ""),
           [=] {
             return DenseJob(shape, limit, pack,
                             [=](MatrixView<const float> x, const auto& weights,
                                 MatrixView<float> y, Context* context) {
                               return MatMul(x, weights, y, options, context);
                             });
           });
  }
}

}  // namespace narrowmm::bench

#endif  // NARROWMM_BENCHMARKS_DENSE_H_
