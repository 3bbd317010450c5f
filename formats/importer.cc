#include "narrowmm/formats/importer.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>

#include "narrowmm/base/status.h"
#include "narrowmm/formats/dense_import.h"
#include "narrowmm/formats/format_table.h"
#include "narrowmm/formats/quantized_layer.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/formats/where.h"
#include "narrowmm/internal/dense/panels.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {

namespace {

using internal::kPanelCols;
using internal::PanelImporter;
using internal::TensorType;

static_assert(Importer::kChannelStep == kPanelCols);

int64_t PayloadBytes(const PanelImporter& importer) {
  return internal::CeilDiv(importer.shape.rows, kPanelCols) *
         internal::PanelStride(importer.panel_bytes);
}

// The rows of panel i of `all`.
internal::SourceRows PanelRows(const internal::SourceRows& all, int64_t i) {
  const int64_t first = i * kPanelCols;
  return {all.data + first * all.row_bytes, all.row_bytes,
          all.first_row + first, internal::Least(kPanelCols, all.rows - first),
          all.cols};
}

// Gives the first panel's error, however the threads ran.
absl::Status CheckPanels(internal::Call& call, int workers,
                         const PanelImporter& importer,
                         const internal::SourceRows& source, int64_t panels) {
  std::atomic<bool> failed{false};
  call.Run(workers, panels, [&](int /*worker*/, int64_t i) {
    try {
      if (!failed && !importer.check(PanelRows(source, i)).ok()) failed = true;
    } catch (const std::bad_alloc&) {
      failed =
          true;  // Only an error's message allocates, and no task may throw.
    }
  });
  for (int64_t i = 0; failed && i < panels; ++i) {
    NARROWMM_RETURN_IF_ERROR(importer.check(PanelRows(source, i)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Importer> Importer::For(const Tensor& tensor,
                                       const ImportOptions& options) {
  const TensorType& type = internal::TypeNamed(tensor.type);
  if (tensor.layer != nullptr) {
    NARROWMM_RETURN_IF_ERROR(tensor.layer->status);
    return internal::NotWholeLayer(tensor);
  }
  if (!DenseWeights::CanImport(tensor)) {
    return Invalid("tensor ", Quoted(tensor.name), " has the type ",
                   Quoted(tensor.type), ", which cannot be imported");
  }
  if (tensor.type == kPackedType) {
    return Invalid("tensor ", Quoted(tensor.name), " is packed already");
  }
  const internal::FormatRow* const format =
      internal::DirectFormatOf(tensor, options);
  if (format == nullptr) {
    return Invalid(
        "tensor ", Quoted(tensor.name),
        " is K x N, F64, an npy file's own type or in Fortran order; "
        "convert it with ToFloats first");
  }
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  if (tensor.cols() % type.block_values != 0) {
    return Invalid("tensor ", Quoted(tensor.name), " has rows of ",
                   tensor.cols(), " values, which are not whole ", tensor.type,
                   " blocks of ", type.block_values);
  }
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckSizes("weights", tensor.rows(), tensor.cols()));
  Importer importer;
  importer.name_ = tensor.name;
  importer.gguf_id_ = type.gguf_id;
  importer.format_ = format;
  importer.options_ = options;
  NARROWMM_ASSIGN_OR_RETURN(importer.scale_, ScaleOf(tensor));
  importer.rows_ = tensor.rows();
  importer.cols_ = tensor.cols();
  importer.source_row_bytes_ = type.BytesOf(tensor.cols());
  importer.packed_bytes_ =
      internal::kPackedHeaderBytes +
      PayloadBytes(format->importer({*format, type.gguf_id, Isa::kBaseline,
                                     tensor.rows(), tensor.cols()}));
  return importer;
}

absl::Status Importer::Pack(absl::string_view source, ChannelRange channels,
                            absl::Span<char> packed, Context* context) const {
  const absl::Status status = PackOrFail(source, channels, packed, context);
  return status.ok() ? status : internal::InTensor(name_, status);
}

absl::Status Importer::CheckArguments(absl::string_view source,
                                      ChannelRange channels,
                                      absl::Span<char> packed) const {
  const auto [first, count] = channels;
  if (first < 0 || count < 0 || first > rows_ - count) {
    return Invalid(count, " channels from ", first,
                   " on do not lie within its ", rows_);
  }
  if (first % kChannelStep != 0 ||
      (count % kChannelStep != 0 && first + count != rows_)) {
    return Invalid(count, " channels from ", first,
                   " on do not start and end at multiples of ", kChannelStep);
  }
  if (source.size() != count * source_row_bytes_) {
    return Invalid("its data has ", source.size(), " bytes, but ", count,
                   " rows need ", count * source_row_bytes_);
  }
  if (packed.size() < packed_bytes_) {
    return Invalid("the memory to pack into has ", packed.size(),
                   " bytes of the ", packed_bytes_, " that it needs");
  }
  if (reinterpret_cast<uintptr_t>(packed.data()) % internal::kCacheLine != 0) {
    return Invalid("the memory to pack into must start at a multiple of ",
                   internal::kCacheLine, " bytes");
  }
  // Sizes in bytes may pass the limit on a matrix's, so these are not Operands.
  const auto from = reinterpret_cast<uintptr_t>(source.data());
  const auto to = reinterpret_cast<uintptr_t>(packed.data());
  if (to == 0) return Invalid("the memory to pack into is null");
  if (!source.empty() && from < to + packed_bytes_ &&
      to < from + source.size()) {
    return Invalid("the memory to pack into overlaps its data");
  }
  return absl::OkStatus();
}

absl::Status Importer::PackOrFail(absl::string_view source,
                                  ChannelRange channels,
                                  absl::Span<char> packed,
                                  Context* context) const {
  internal::Call call(context);
  NARROWMM_RETURN_IF_ERROR(CheckArguments(source, channels, packed));
  NARROWMM_ASSIGN_OR_RETURN(const Isa isa, context != nullptr
                                               ? call.CheckedIsa()
                                               : internal::BestVectorIsa());
  const PanelImporter importer =
      format_->importer({*format_, gguf_id_, isa, rows_, cols_});
  const auto [first, count] = channels;
  const internal::SourceRows rows = {
      reinterpret_cast<const std::byte*>(source.data()),
      static_cast<int64_t>(source_row_bytes_), first, count, cols_};
  const int64_t panels = internal::CeilDiv(count, kPanelCols);
  const int workers = call.Workers(static_cast<double>(source.size()));
  NARROWMM_RETURN_IF_ERROR(CheckPanels(call, workers, importer, rows, panels));

  auto* const header = reinterpret_cast<std::byte*>(packed.data());
  if (first == 0 && (count > 0 || rows_ == 0)) {
    internal::PackedKind kind = importer.kind;
    kind.modifiers = {scale_, options_.f32_activations && HasBlocks(kind)};
    internal::WritePackedHeader(kind, importer.shape, PayloadBytes(importer),
                                header);
  }
  const int64_t stride = internal::PanelStride(importer.panel_bytes);
  call.Run(workers, panels, [&](int /*worker*/, int64_t i) {
    std::byte* const panel = header + internal::kPackedHeaderBytes +
                             (channels.first / kPanelCols + i) * stride;
    importer.pack(PanelRows(rows, i), panel);
    std::memset(panel + importer.panel_bytes, 0, stride - importer.panel_bytes);
  });
  return absl::OkStatus();
}

}  // namespace narrowmm
