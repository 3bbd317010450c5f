// Each matrix is timed packed, as the caller's own CSR, and being packed.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "narrowmm/benchmarks/harness.h"
#include "narrowmm/benchmarks/sparse.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/sparse.h"
#include "narrowmm/spmm/spmm.h"

ABSL_FLAG(std::vector<std::string>, matrices, {},
          "Matrix Market or smtx files to time instead, each beside a uniform "
          "matrix of its size and density.");

namespace narrowmm::bench {
namespace {

enum class Mode { kPacked, kCsr, kBuild };

Job SparseJob(const OwnedCsr& source, int64_t n, Mode mode) {
  const auto csr = std::make_shared<OwnedCsr>(source);
  const auto a = std::make_shared<SparseWeights>(
      SparseWeights::FromCsr(csr->view()).value());
  const auto b = SharedGaussians(a->cols(), n);
  const auto c = SharedMatrix<float>(a->rows(), n);
  return {
      [=](Context* context) {
        if (mode == Mode::kBuild) {
          return SparseWeights::FromCsr(csr->view()).status();
        }
        return mode == Mode::kCsr
                   ? MatMul(csr->view(), b->view(), c->view(), {}, context)
                   : MatMul(*a, b->view(), c->view(), {}, context);
      },
      mode == Mode::kBuild ? 0 : 2.0 * static_cast<double>(a->entries() * n),
      Limit::kFma};
}

void AddMatrix(const std::string& name, const std::vector<int64_t>& widths,
               const std::function<OwnedCsr()>& make) {
  for (const int64_t n : widths) {
    AddJob(absl::StrCat("packed/", name, "/", n),
           [=] { return SparseJob(make(), n, Mode::kPacked); });
    AddJob(absl::StrCat("csr/", name, "/", n),
           [=] { return SparseJob(make(), n, Mode::kCsr); });
  }
  AddJob("build/" + name, [=] { return SparseJob(make(), 0, Mode::kBuild); });
}

void AddFile(const std::string& path) {
  const SparseFile file =
      ParseSparse(MappedFile::Open(path).value().bytes()).value();
  const OwnedCsr csr = FromTriples(
      file.rows(), file.cols(), {file.triples().begin(), file.triples().end()});
  const double density = static_cast<double>(csr.values.size()) /
                         static_cast<double>(file.rows() * file.cols());
  const std::string name = path.substr(path.rfind('/') + 1);
  AddMatrix(name, {49, 256}, [=] { return OwnedCsr(csr); });
  AddMatrix("like_" + name, {49, 256}, [=, rows = file.rows()] {
    return UniformMatrix(rows, csr.cols, density);
  });
}

}  // namespace

void AddJobs() {
  const std::vector<std::string> paths = absl::GetFlag(FLAGS_matrices);
  for (const std::string& path : paths) AddFile(path);
  if (!paths.empty()) return;
  for (const int zeros : {70, 90, 98}) {
    for (const auto& shape : {std::pair{2048, 512}, {1024, 1024}}) {
      AddMatrix(absl::StrCat(zeros, "%/", shape.first, "x", shape.second),
                {49, 256}, [=] {
                  return UniformMatrix(shape.first, shape.second,
                                       1 - zeros / 100.0);
                });
    }
  }
  AddMatrix("graph", {64}, [] { return PowerLawGraph(100'000); });
}

}  // namespace narrowmm::bench
