#include "narrowmm/llama_cpp/packed_tensor.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/importer.h"
#include "narrowmm/llama_cpp/host.h"
#include "narrowmm/llama_cpp/sizes.h"

namespace narrowmm::llama_cpp {
namespace {

// How much is in memory twice while it is packed.
constexpr int64_t kPieceBytes = int64_t{4} << 20;

// For one matrix of the tensor. It gets no scale: llama.cpp applies that
// itself.
absl::StatusOr<Importer> ImporterFor(const ggml_tensor& tensor) {
  Tensor matrix;
  matrix.name = tensor.name;
  matrix.type = absl::AsciiStrToUpper(GetHost().type_name(tensor.type));
  matrix.shape = {tensor.ne[1], tensor.ne[0]};
  ImportOptions options;
  options.exact_f32 = true;
  return Importer::For(matrix, options);
}

absl::StatusOr<DenseWeights> PackMatrix(const Importer& importer,
                                        absl::string_view source,
                                        const MappedPages& pages, char* to) {
  const int64_t row_bytes = static_cast<int64_t>(importer.source_row_bytes());
  const int64_t step =
      RoundUp(CeilDiv(kPieceBytes, row_bytes), Importer::kChannelStep);
  for (int64_t first = 0; first < importer.rows(); first += step) {
    const int64_t count = std::min(step, importer.rows() - first);
    const absl::string_view piece =
        source.substr(first * row_bytes, count * row_bytes);
    NARROWMM_RETURN_IF_ERROR(
        importer.Pack(piece, {first, count}, {to, importer.packed_bytes()}));
    pages.Release(piece);
  }
  return DenseWeights::View({to, importer.packed_bytes()});
}

bool IsWorthPacking(const ggml_tensor& tensor) {
  // Fewer channels would be mostly padding. Of F32 tensors, only routers are
  // sure to be used in products alone.
  return tensor.ne[1] >= Importer::kChannelStep && tensor.ne[3] == 1 &&
         (tensor.type != GGML_TYPE_F32 ||
          absl::EndsWith(tensor.name, "ffn_gate_inp.weight")) &&
         HasKernelFor(tensor);
}

}  // namespace

bool HasKernelFor(const ggml_tensor& weights) {
  return weights.ne[0] > 0 && ImporterFor(weights).ok();
}

bool ShouldHold(ggml_op op, const ggml_tensor& weights) {
  // Several matrices of floats may be a convolution's, which the model
  // reshapes.
  const bool are_halves =
      weights.type == GGML_TYPE_F16 || weights.type == GGML_TYPE_BF16;
  const bool is_product = op == GGML_OP_MUL_MAT
                              ? weights.ne[2] == 1 || !are_halves
                              : op == GGML_OP_MUL_MAT_ID;
  return is_product && HasKernelFor(weights);
}

size_t BytesToHold(const ggml_tensor& tensor) {
  const size_t plain = GetHost().nbytes(&tensor);
  if (!IsWorthPacking(tensor)) return plain;
  return std::max<size_t>(plain,
                          tensor.ne[2] * ImporterFor(tensor)->packed_bytes());
}

PackedTensor PackedTensor::Pack(const ggml_tensor& tensor,
                                absl::string_view source,
                                const MappedPages& pages) {
  if (!IsWorthPacking(tensor)) return {};
  const Importer importer = *ImporterFor(tensor);
  PackedTensor packed;
  packed.type_ = tensor.type;
  packed.row_bytes_ = importer.source_row_bytes();
  packed.matrix_bytes_ = importer.rows() * packed.row_bytes_;
  for (int64_t i = 0; i < tensor.ne[2]; ++i) {
    absl::StatusOr<DenseWeights> matrix = PackMatrix(
        importer, source.substr(i * packed.matrix_bytes_, packed.matrix_bytes_),
        pages, static_cast<char*>(tensor.data) + i * importer.packed_bytes());
    if (!matrix.ok()) return {};
    packed.matrices_.push_back(*std::move(matrix));
  }
  packed.is_blockwise_ = !packed.matrices_.empty() &&
                         TraitsOf(packed.matrices_[0].format())->has_blocks;
  return packed;
}

bool PackedTensor::HasRowsOf(const ggml_tensor& view) const {
  // One matrix may be cut anywhere between rows.
  const size_t step = matrices_.size() == 1 ? row_bytes_ : matrix_bytes_;
  const auto keeps_rows = [&](int axis) {
    return view.ne[axis] == 1 || view.nb[axis] % step == 0;
  };
  return view.type == type_ && view.ne[0] == matrices_[0].cols() &&
         view.nb[1] == row_bytes_ && view.view_offs % row_bytes_ == 0 &&
         view.view_offs % matrix_bytes_ + view.ne[1] * row_bytes_ <=
             matrix_bytes_ &&
         keeps_rows(2) && keeps_rows(3);
}

PackedTensor::Part PackedTensor::PartOf(const ggml_tensor& view, int64_t i2,
                                        int64_t i3) const {
  const size_t offset = view.view_offs + i2 * view.nb[2] + i3 * view.nb[3];
  const auto first = static_cast<int64_t>(offset % matrix_bytes_ / row_bytes_);
  return {absl::MakeSpan(matrices_).subspan(offset / matrix_bytes_),
          {first, view.ne[1]}};
}

}  // namespace narrowmm::llama_cpp
