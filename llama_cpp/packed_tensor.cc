#include "narrowmm/llama_cpp/packed_tensor.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/strings/match.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/importer.h"
#include "narrowmm/llama_cpp/sizes.h"

namespace narrowmm::llama_cpp {
namespace {

// What a thread packs at a time. So much is in memory twice meanwhile.
constexpr int64_t kPieceBytes = 128 << 10;

// For one matrix of the tensor. It gets no scale: llama.cpp applies that
// itself.
absl::StatusOr<Importer> ImporterFor(const Node& tensor) {
  Tensor matrix;
  matrix.name = std::string(tensor.name);
  matrix.type = tensor.encoding->name;
  matrix.shape = {tensor.ne[1], tensor.ne[0]};
  ImportOptions options;
  options.exact_f32 = true;
  return Importer::For(matrix, options);
}

}  // namespace

bool IsWorthPacking(const Node& tensor) {
  // Fewer channels would be mostly padding. Of F32 tensors, only routers are
  // sure to be used in products alone.
  return tensor.ne[1] >= Importer::kChannelStep && tensor.ne[3] == 1 &&
         (tensor.type != Type::kF32 ||
          absl::EndsWith(tensor.name, "ffn_gate_inp.weight")) &&
         HasKernelFor(tensor);
}

bool HasKernelFor(const Node& weights) {
  return weights.ne[0] > 0 && ImporterFor(weights).ok();
}

size_t BytesToHold(const Node& tensor) {
  const size_t plain = BytesOf(tensor);
  if (!IsWorthPacking(tensor)) return plain;
  return std::max<size_t>(plain,
                          tensor.ne[2] * ImporterFor(tensor)->packed_bytes());
}

bool ViewsWholeRows(const Node& view) {
  const Node& whole = RootOf(view);
  const size_t row_bytes = whole.encoding->BytesFor(whole.ne[0]);
  const size_t matrix_bytes = whole.ne[1] * row_bytes;
  // One matrix may be cut anywhere between rows.
  const size_t step = whole.ne[2] == 1 ? row_bytes : matrix_bytes;
  const auto keeps_rows = [&](int axis) {
    return view.ne[axis] == 1 || view.nb[axis] % step == 0;
  };
  return view.encoding == whole.encoding && view.ne[0] == whole.ne[0] &&
         view.nb[1] == row_bytes && view.view_offs % row_bytes == 0 &&
         view.view_offs % matrix_bytes + view.ne[1] * row_bytes <=
             matrix_bytes &&
         keeps_rows(2) && keeps_rows(3);
}

PackedTensor PackedTensor::Pack(
    const Node& tensor, absl::string_view source, char* to, Executor& executor,
    absl::FunctionRef<void(absl::string_view)> done) {
  const Importer importer = *ImporterFor(tensor);
  const int64_t rows = importer.rows();
  const auto row_bytes = static_cast<int64_t>(importer.source_row_bytes());
  const size_t bytes = importer.packed_bytes();
  const int64_t step =
      RoundUp(CeilDiv(kPieceBytes, row_bytes), Importer::kChannelStep);
  const int64_t pieces = CeilDiv(rows, step);
  std::atomic<bool> is_refused = false;
  executor.ParallelFor(static_cast<int>(tensor.ne[2] * pieces), [&](int i) {
    const int64_t matrix = i / pieces;
    const int64_t first = i % pieces * step;
    const int64_t count = std::min(step, rows - first);
    const absl::string_view piece =
        source.substr((matrix * rows + first) * row_bytes, count * row_bytes);
    if (!importer.Pack(piece, {first, count}, {to + matrix * bytes, bytes})
             .ok()) {
      is_refused = true;
    }
    done(piece);
  });
  if (is_refused) return {};

  PackedTensor packed;
  packed.row_bytes_ = row_bytes;
  packed.matrix_bytes_ = rows * row_bytes;
  for (int64_t i = 0; i < tensor.ne[2]; ++i) {
    absl::StatusOr<DenseWeights> matrix =
        DenseWeights::View({to + i * bytes, bytes});
    if (!matrix.ok()) return {};
    packed.matrices_.push_back(*std::move(matrix));
  }
  packed.is_blockwise_ = !packed.matrices_.empty() &&
                         TraitsOf(packed.matrices_[0].format())->has_blocks;
  return packed;
}

PackedTensor::Part PackedTensor::PartOf(const Node& view, int64_t i2,
                                        int64_t i3) const {
  const size_t offset = view.view_offs + i2 * view.nb[2] + i3 * view.nb[3];
  const auto first = static_cast<int64_t>(offset % matrix_bytes_ / row_bytes_);
  return {absl::MakeSpan(matrices_).subspan(offset / matrix_bytes_),
          {first, view.ne[1]}};
}

}  // namespace narrowmm::llama_cpp
