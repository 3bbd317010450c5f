#include "narrowmm/formats/dense_import.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/format_table.h"
#include "narrowmm/formats/layer_import.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/formats/where.h"
#include "narrowmm/gemm_fp16/import.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/owned_matrix.h"

namespace narrowmm {
namespace {

using internal::Buffer;
using internal::DenseState;
using internal::FormatRow;
using internal::Modifiers;

absl::StatusOr<std::shared_ptr<Buffer>> SharedBuffer(size_t bytes) {
  NARROWMM_ASSIGN_OR_RETURN(Buffer buffer, Buffer::Allocate(bytes));
  return std::make_shared<Buffer>(std::move(buffer));
}

// Whether its values are plain, and may need more than 16 bits.
bool IsWide(const Tensor& tensor) {
  return HasPlainValues(tensor) && tensor.type != "F16" &&
         tensor.type != "BF16";
}

// The format for a tensor of plain values.
const FormatRow* FloatFormatOf(const Tensor& tensor,
                               const ImportOptions& options) {
  if (IsWide(tensor) && options.exact_f32) {
    return internal::FormatThatHolds("F32");
  }
  const bool stays_bf16 = tensor.type == "BF16" && options.exact_bf16;
  return internal::FormatThatHolds(stays_bf16 ? "BF16" : "F16");
}

// import(options), and once more for f32 if fp16 refuses the values. Any other
// fault fails both times.
template <typename Import>
auto OrInF32(const Tensor& tensor, ImportOptions options, Import import) {
  auto result = import(options);
  if (!absl::IsInvalidArgument(result.status()) || !IsWide(tensor) ||
      options.exact_f32) {
    return result;
  }
  options.exact_f32 = true;
  return import(options);
}

absl::Status CheckFp16Keeps(MatrixView<const float> values, WeightOrder order) {
  const internal::FloatMode mode;
  const bool turned = order == WeightOrder::kKByN;
  const int64_t rows = turned ? values.cols() : values.rows();
  for (int64_t n = 0; n < rows && !values.empty(); ++n) {
    NARROWMM_RETURN_IF_ERROR(internal::CheckFp16Keeps(
        reinterpret_cast<const std::byte*>(turned ? &values(0, n)
                                                  : values.row(n)),
        (turned ? values.stride() : 1) * int64_t{sizeof(float)},
        turned ? values.rows() : values.cols(), n));
  }
  return absl::OkStatus();
}

// Through f32, which holds a bf16 exactly.
absl::StatusOr<DenseWeights> ImportDecoded(const Tensor& tensor,
                                           WeightOrder order,
                                           const ImportOptions& options,
                                           Context* context) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  // Before anything is allocated for a shape that the data does not bear out.
  NARROWMM_RETURN_IF_ERROR(internal::CheckDataSize(tensor));
  NARROWMM_ASSIGN_OR_RETURN(auto values, internal::OwnedMatrix<float>::Allocate(
                                             tensor.rows(), tensor.cols()));
  // The scale goes into the header, where it costs no precision.
  Tensor unscaled = tensor;
  unscaled.scale = nullptr;
  NARROWMM_RETURN_IF_ERROR(ToFloats(unscaled, values.view()));
  if (IsWide(tensor) && !options.exact_f32) {
    NARROWMM_RETURN_IF_ERROR(CheckFp16Keeps(values.view(), order));
  }
  NARROWMM_ASSIGN_OR_RETURN(
      DenseWeights weights,
      DenseWeights::Pack(values.view(), {FloatFormatOf(tensor, options)->name},
                         {order}, context));
  return internal::Modified(std::move(weights), tensor, options);
}

absl::StatusOr<DenseWeights> ImportDirectly(const Tensor& tensor,
                                            const ImportOptions& options,
                                            Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const Importer importer,
                            Importer::For(tensor, options));
  NARROWMM_RETURN_IF_ERROR(internal::CheckDataSize(tensor));
  const size_t bytes = importer.packed_bytes();
  NARROWMM_ASSIGN_OR_RETURN(const auto memory, SharedBuffer(bytes));
  NARROWMM_RETURN_IF_ERROR(importer.Pack(tensor.data, {0, importer.rows()},
                                         {memory->As<char>(), bytes}, context));
  return DenseState::View({memory->As<char>(), bytes}, memory,
                          internal::DirectFormatOf(tensor, options));
}

absl::StatusOr<std::vector<DenseWeights>> ImportExpertsDirectly(
    const Tensor& tensor, const ImportOptions& options, Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor first, ExpertOf(tensor, 0));
  NARROWMM_ASSIGN_OR_RETURN(const Importer importer,
                            Importer::For(first, options));
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  NARROWMM_RETURN_IF_ERROR(internal::CheckDataSize(tensor));
  // An expert alone is often too small for a huge page.
  const size_t bytes = importer.packed_bytes();
  NARROWMM_ASSIGN_OR_RETURN(const auto memory,
                            SharedBuffer(tensor.shape[0] * bytes));
  char* next = memory->As<char>();
  return internal::EachExpert(
      tensor, [&](const Tensor& one) -> absl::StatusOr<DenseWeights> {
        char* const packed = std::exchange(next, next + bytes);
        NARROWMM_ASSIGN_OR_RETURN(const Importer own,
                                  Importer::For(one, options));
        NARROWMM_RETURN_IF_ERROR(
            own.Pack(one.data, {0, own.rows()}, {packed, bytes}, context));
        return DenseState::View({packed, bytes}, memory,
                                internal::DirectFormatOf(one, options));
      });
}

// What the header of `packed` must say for the scale of `source` and for the
// options, unless it says that already.
absl::StatusOr<std::optional<Modifiers>> NewModifiers(
    absl::string_view packed, const Tensor& source,
    const ImportOptions& options) {
  NARROWMM_ASSIGN_OR_RETURN(const auto kind, internal::PackedKindOf(packed));
  const Modifiers old = kind.modifiers;
  Modifiers wanted = old;
  // A file's packed weights that carry a scale have their tensor's already.
  if (old.scale == 1 || source.type != kPackedType) {
    NARROWMM_ASSIGN_OR_RETURN(const float scale, ScaleOf(source));
    wanted.scale *= scale;
  }
  if (options.f32_activations &&
      internal::FirstFormatOf(kind.type)->Has(FormatRow::kScaling)) {
    return internal::NoF32Activations();
  }
  wanted.f32_activations |= options.f32_activations && HasBlocks(kind);
  const bool same = wanted.scale == old.scale &&
                    wanted.f32_activations == old.f32_activations;
  return same ? std::nullopt : std::optional(wanted);
}

absl::StatusOr<std::shared_ptr<Buffer>> AlignedCopy(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(auto copy, SharedBuffer(bytes.size()));
  bytes.copy(copy->As<char>(), bytes.size());
  return copy;
}

// The View of a packed tensor's data, as it is.
absl::StatusOr<DenseWeights> ViewData(const Tensor& tensor) {
  if (tensor.shape.size() == 3) {
    return Invalid("tensor ", Quoted(tensor.name), " is packed as ",
                   tensor.shape[0], " experts; choose one");
  }
  NARROWMM_ASSIGN_OR_RETURN(
      DenseWeights weights,
      internal::InTensor(tensor.name, DenseWeights::View(tensor.data)));
  if (tensor.shape == std::vector<int64_t>{weights.rows(), weights.cols()}) {
    return weights;
  }
  return Invalid("tensor ", Quoted(tensor.name), " has packed weights of ",
                 weights.rows(), "x", weights.cols(),
                 ", which is not its shape");
}

absl::StatusOr<DenseWeights> ImportPacked(Tensor tensor,
                                          const ImportOptions& options) {
  NARROWMM_ASSIGN_OR_RETURN(const auto copy, AlignedCopy(tensor.data));
  tensor.data = {copy->As<char>(), copy->size()};
  NARROWMM_RETURN_IF_ERROR(ViewData(tensor).status());
  NARROWMM_ASSIGN_OR_RETURN(const auto modifiers,
                            NewModifiers(tensor.data, tensor, options));
  if (modifiers.has_value()) {
    NARROWMM_RETURN_IF_ERROR(SetModifiers(*modifiers, *copy));
  }
  return DenseState::View(tensor.data, copy, nullptr);
}

absl::StatusOr<DenseWeights> ImportQuantizedLayer(const Tensor& tensor,
                                                  const ImportOptions& options,
                                                  Context* context) {
  const internal::QuantizedLayer& layer = *tensor.layer;
  NARROWMM_RETURN_IF_ERROR(layer.status);
  if (tensor.shape != std::vector<int64_t>{layer.rows, layer.cols} ||
      tensor.data.data() != layer.codes.tensor.data.data() ||
      tensor.column_major) {
    return internal::NotWholeLayer(tensor);
  }
  NARROWMM_ASSIGN_OR_RETURN(
      DenseWeights weights,
      internal::InTensor(tensor.name, ImportLayer(layer, options, context)));
  return internal::Modified(std::move(weights), tensor, options);
}

// With no second try in f32.
absl::StatusOr<DenseWeights> ImportOnce(const Tensor& tensor,
                                        const ImportOptions& options,
                                        Context* context) {
  if (tensor.layer != nullptr) {
    return ImportQuantizedLayer(tensor, options, context);
  }
  if (tensor.type == kPackedType) return ImportPacked(tensor, options);
  if (!HasPlainValues(tensor) ||
      internal::DirectFormatOf(tensor, options) != nullptr) {
    return ImportDirectly(tensor, options, context);
  }
  return ImportDecoded(
      tensor,
      internal::IsKByNMatrix(tensor) ? WeightOrder::kKByN : WeightOrder::kNByK,
      options, context);
}

}  // namespace

bool DenseWeights::CanImport(const Tensor& tensor) {
  if (tensor.layer != nullptr) return tensor.layer->status.ok();
  return tensor.type == kPackedType || HasPlainValues(tensor) ||
         internal::FormatThatHolds(tensor.type) != nullptr;
}

absl::StatusOr<DenseWeights> DenseWeights::Import(const Tensor& tensor,
                                                  Context* context) {
  return ImportWith(tensor, {}, context);
}

absl::StatusOr<DenseWeights> DenseWeights::ImportWith(
    const Tensor& tensor, const ImportOptions& options, Context* context) {
  return OrInF32(tensor, options, [&](const ImportOptions& tried) {
    return ImportOnce(tensor, tried, context);
  });
}

absl::StatusOr<std::vector<DenseWeights>> DenseWeights::ImportExperts(
    const Tensor& tensor, const ImportOptions& options, Context* context) {
  return OrInF32(tensor, options, [&](const ImportOptions& tried) {
    if (tensor.type != kPackedType && tensor.order != WeightOrder::kKByN) {
      return ImportExpertsDirectly(tensor, tried, context);
    }
    return internal::EachExpert(tensor, [&](const Tensor& one) {
      return ImportOnce(one, tried, context);
    });
  });
}

namespace internal {

absl::Status NotWholeLayer(const Tensor& tensor) {
  return Invalid("tensor ", Quoted(tensor.name),
                 " is a layer of several tensors, which can only be imported "
                 "whole, and not into the caller's memory");
}

const FormatRow* DirectFormatOf(const Tensor& tensor,
                                const ImportOptions& options) {
  if (!HasPlainValues(tensor)) return FormatThatHolds(tensor.type);
  const bool is_native = FormatThatHolds(tensor.type) != nullptr;
  return is_native && !tensor.column_major && !IsKByNMatrix(tensor)
             ? FloatFormatOf(tensor, options)
             : nullptr;
}

absl::StatusOr<DenseWeights> ImportTransposed(const Tensor& tensor,
                                              const ImportOptions& options,
                                              Context* context) {
  return OrInF32(tensor, options, [&](const ImportOptions& tried) {
    return ImportDecoded(tensor, WeightOrder::kKByN, tried, context);
  });
}

absl::StatusOr<DenseWeights> ViewPacked(const Tensor& tensor,
                                        const ImportOptions& options) {
  NARROWMM_ASSIGN_OR_RETURN(DenseWeights weights, ViewData(tensor));
  return Modified(std::move(weights), tensor, options);
}

absl::StatusOr<DenseWeights> Modified(DenseWeights weights,
                                      const Tensor& source,
                                      const ImportOptions& options) {
  NARROWMM_ASSIGN_OR_RETURN(const auto modifiers,
                            NewModifiers(weights.bytes(), source, options));
  if (!modifiers.has_value()) return weights;
  NARROWMM_ASSIGN_OR_RETURN(const auto copy, AlignedCopy(weights.bytes()));
  NARROWMM_RETURN_IF_ERROR(SetModifiers(*modifiers, *copy));
  return DenseState::View({copy->As<char>(), copy->size()}, copy,
                          DenseState::Of(weights).row);
}

absl::StatusOr<std::vector<DenseWeights>> EachExpert(
    const Tensor& tensor,
    absl::FunctionRef<absl::StatusOr<DenseWeights>(const Tensor&)> make) {
  std::vector<DenseWeights> experts;
  for (int64_t e = 0; e == 0 || e < tensor.shape[0]; ++e) {
    NARROWMM_ASSIGN_OR_RETURN(const Tensor one, ExpertOf(tensor, e));
    NARROWMM_ASSIGN_OR_RETURN(experts.emplace_back(),
                              About(absl::StrCat("expert ", e), make(one)));
  }
  return experts;
}

}  // namespace internal

}  // namespace narrowmm
