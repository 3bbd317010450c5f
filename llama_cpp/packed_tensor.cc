#include "narrowmm/llama_cpp/packed_tensor.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/importer.h"
#include "narrowmm/llama_cpp/sizes.h"

namespace narrowmm::llama_cpp {
namespace {

// What a thread packs at a time. Less would not repay waking it. Up to a huge
// page, more is faster, since threads that fault on one page each clear a copy.
constexpr int64_t kLeastPieceBytes = 32 << 10;
constexpr int64_t kMostPieceBytes = 2 << 20;

// For one matrix of the tensor, or so many of its rows. It gets no scale:
// llama.cpp applies that itself.
absl::StatusOr<Importer> ImporterFor(const Node& tensor, int64_t rows) {
  Tensor matrix;
  matrix.name = std::string(tensor.name);
  matrix.type = tensor.encoding->name;
  matrix.shape = {rows, tensor.ne[0]};
  ImportOptions options;
  options.exact_f32 = true;
  return Importer::For(matrix, options);
}

// Calls pack(matrix, channels, their bytes) for each piece of `source`, and
// returns whether all succeeded.
template <typename Pack>
bool PackPieces(const Node& tensor, absl::string_view source,
                Executor& executor, const Pack& pack) {
  const int64_t rows = tensor.ne[1];
  const auto row_bytes =
      static_cast<int64_t>(tensor.encoding->BytesFor(tensor.ne[0]));
  const int64_t piece_bytes =
      std::clamp<int64_t>(source.size() / executor.Concurrency(),
                          kLeastPieceBytes, kMostPieceBytes);
  const int64_t step =
      RoundUp(CeilDiv(piece_bytes, row_bytes), Importer::kChannelStep);
  const int64_t pieces = CeilDiv(rows, step);
  std::atomic<bool> all_succeeded = true;
  executor.ParallelFor(static_cast<int>(tensor.ne[2] * pieces), [&](int i) {
    const int64_t matrix = i / pieces;
    const int64_t first = i % pieces * step;
    const int64_t count = std::min(step, rows - first);
    const absl::Status status = pack(
        matrix, ChannelRange{first, count},
        source.substr((matrix * rows + first) * row_bytes, count * row_bytes));
    if (!status.ok()) all_succeeded = false;
  });
  return all_succeeded;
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
  return weights.ne[0] > 0 && ImporterFor(weights, weights.ne[1]).ok();
}

size_t BytesToHold(const Node& tensor) {
  const size_t plain = BytesOf(tensor);
  if (!IsWorthPacking(tensor)) return plain;
  return std::max<size_t>(
      plain, tensor.ne[2] * ImporterFor(tensor, tensor.ne[1])->packed_bytes());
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

bool PackedTensor::CanPack(const Node& tensor, absl::string_view source,
                           Executor& executor) {
  return PackPieces(
      tensor, source, executor,
      [&](int64_t, ChannelRange channels, absl::string_view piece) {
        const Importer importer = *ImporterFor(tensor, channels.count);
        const std::unique_ptr<char[]> memory(
            new char[importer.packed_bytes() + kCacheLine]);
        char* const to = memory.get() + BytesToAlign(memory.get(), kCacheLine);
        return importer.Pack(piece, {0, channels.count},
                             {to, importer.packed_bytes()});
      });
}

PackedTensor PackedTensor::Pack(
    const Node& tensor, absl::string_view source, char* to, Executor& executor,
    absl::FunctionRef<void(absl::string_view)> done) {
  const Importer importer = *ImporterFor(tensor, tensor.ne[1]);
  const size_t bytes = importer.packed_bytes();
  const auto pack = [&](int64_t matrix, ChannelRange channels,
                        absl::string_view piece) {
    absl::Status status =
        importer.Pack(piece, channels, {to + matrix * bytes, bytes});
    done(piece);
    return status;
  };
  if (!PackPieces(tensor, source, executor, pack)) return {};

  PackedTensor packed;
  packed.row_bytes_ = importer.source_row_bytes();
  packed.matrix_bytes_ = importer.rows() * packed.row_bytes_;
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

MatMulOptions PackedTensor::Part::OptionsFor(ChannelRange some) const {
  MatMulOptions options = {
      {}, ChannelRange{channels.first + some.first, some.count}};
  // ggml rounds them too.
  options.bf16_activations = is_bf16;
  return options;
}

PackedTensor::Part PackedTensor::PartOf(const Node& view, int64_t i2,
                                        int64_t i3) const {
  const size_t offset = view.view_offs + i2 * view.nb[2] + i3 * view.nb[3];
  const auto first = static_cast<int64_t>(offset % matrix_bytes_ / row_bytes_);
  return {absl::MakeSpan(matrices_).subspan(offset / matrix_bytes_),
          {first, view.ne[1]},
          view.type == Type::kBf16};
}

}  // namespace narrowmm::llama_cpp
