#include "narrowmm/formats/dense_weights.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/formats/where.h"
#include "narrowmm/internal/runtime/owned_matrix.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm {
namespace {

// Through f32, which holds a bf16 exactly.
absl::StatusOr<DenseWeights> ImportDecoded(const Tensor& tensor,
                                           const ImportOptions& options,
                                           Context* context) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  const internal::TensorType& type = internal::TypeNamed(tensor.type);
  // Before anything is allocated for a shape that the data does not bear out.
  NARROWMM_RETURN_IF_ERROR(internal::CheckDataSize(tensor));
  NARROWMM_ASSIGN_OR_RETURN(auto values, internal::OwnedMatrix<float>::Allocate(
                                             tensor.rows(), tensor.cols()));
  // The scale goes into the header, where it costs no precision.
  Tensor unscaled = tensor;
  unscaled.scale = nullptr;
  NARROWMM_RETURN_IF_ERROR(ToFloats(unscaled, values.view()));
  const WeightOrder order =
      internal::IsKByNMatrix(tensor) ? WeightOrder::kKByN : WeightOrder::kNByK;
  NARROWMM_ASSIGN_OR_RETURN(
      DenseWeights weights,
      options.exact_bf16 && type.route == internal::Route::kFromBf16
          ? DenseWeights::From(Bf16Weights::Pack(values.view(), order, context))
          : DenseWeights::From(
                Fp16Weights::Pack(values.view(), order, context)));
  return internal::Modified(std::move(weights), tensor, options);
}

absl::Status NoF32Activations() {
  return internal::Invalid(
      "only blockwise, fp16 and bf16 weights can leave the activations as f32");
}

// What the header of `packed` must say for the scale of `source` and for the
// options, unless it says that already.
absl::StatusOr<std::optional<internal::Modifiers>> NewModifiers(
    absl::string_view packed, const Tensor& source,
    const ImportOptions& options) {
  NARROWMM_ASSIGN_OR_RETURN(const auto kind, internal::PackedKindOf(packed));
  const internal::Modifiers old = kind.modifiers;
  internal::Modifiers wanted = old;
  if (old.scale == 1) {
    NARROWMM_ASSIGN_OR_RETURN(wanted.scale, ScaleOf(source));
  }
  if (options.f32_activations &&
      (kind.type == PackedType::kInt8 || kind.type == PackedType::kInt16)) {
    return NoF32Activations();
  }
  wanted.f32_activations |= options.f32_activations && HasBlocks(kind);
  const bool same = wanted.scale == old.scale &&
                    wanted.f32_activations == old.f32_activations;
  return same ? std::nullopt : std::optional(wanted);
}

// The View of a packed tensor's data, as it is.
absl::StatusOr<DenseWeights> ViewData(const Tensor& tensor) {
  using internal::Invalid;
  using internal::Quoted;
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

// Stands for any family's options.
struct AnyOptions {
  template <typename Options>
  operator Options() const {  // NOLINT(*-explicit-constructor)
    Options options;
    options.epilogue = common.epilogue;
    options.channels = common.channels;
    return options;
  }

  const DenseOptions& common;
};

}  // namespace

bool DenseWeights::CanImport(const Tensor& tensor) {
  return internal::TypeNamed(tensor.type).route != internal::Route::kNone;
}

absl::StatusOr<DenseWeights> DenseWeights::Import(const Tensor& tensor,
                                                  Context* context) {
  return ImportWith(tensor, {}, context);
}

absl::StatusOr<DenseWeights> DenseWeights::ImportWith(
    const Tensor& tensor, const ImportOptions& options, Context* context) {
  const auto own = [](internal::Buffer buffer) -> absl::StatusOr<DenseWeights> {
    NARROWMM_ASSIGN_OR_RETURN(DenseWeights dense,
                              View({buffer.As<char>(), buffer.size()}));
    std::visit(
        [&](auto& weights) {
          internal::Access::Own(weights, std::move(buffer));
        },
        dense.variant_);
    return dense;
  };
  if (tensor.type == kPackedType) {
    NARROWMM_ASSIGN_OR_RETURN(auto copy,
                              internal::Buffer::Allocate(tensor.data.size()));
    tensor.data.copy(copy.As<char>(), copy.size());
    Tensor aligned = tensor;
    aligned.data = {copy.As<char>(), copy.size()};
    NARROWMM_RETURN_IF_ERROR(ViewData(aligned).status());
    NARROWMM_ASSIGN_OR_RETURN(const auto modifiers,
                              NewModifiers(aligned.data, tensor, options));
    if (modifiers.has_value()) {
      NARROWMM_RETURN_IF_ERROR(SetModifiers(*modifiers, copy));
    }
    return own(std::move(copy));
  }
  if (internal::NeedsDecoding(tensor)) {
    return ImportDecoded(tensor, options, context);
  }
  NARROWMM_ASSIGN_OR_RETURN(const Importer importer,
                            Importer::For(tensor, options));
  NARROWMM_RETURN_IF_ERROR(internal::CheckDataSize(tensor));
  NARROWMM_ASSIGN_OR_RETURN(
      internal::Buffer buffer,
      internal::Buffer::Allocate(importer.packed_bytes()));
  NARROWMM_RETURN_IF_ERROR(importer.Pack(tensor.data, {0, importer.rows()},
                                         {buffer.As<char>(), buffer.size()},
                                         context));
  return own(std::move(buffer));
}

absl::StatusOr<std::vector<DenseWeights>> DenseWeights::ImportExperts(
    const Tensor& tensor, const ImportOptions& options, Context* context) {
  if (tensor.type == kPackedType || tensor.order == WeightOrder::kKByN) {
    return internal::EachExpert(tensor, [&](const Tensor& one) {
      return ImportWith(one, options, context);
    });
  }
  NARROWMM_ASSIGN_OR_RETURN(const Tensor first, ExpertOf(tensor, 0));
  NARROWMM_ASSIGN_OR_RETURN(const Importer importer,
                            Importer::For(first, options));
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  NARROWMM_RETURN_IF_ERROR(internal::CheckDataSize(tensor));
  // An expert alone is often too small for a huge page.
  const size_t bytes = importer.packed_bytes();
  const auto memory = std::make_shared<internal::Buffer>();
  NARROWMM_RETURN_IF_ERROR(memory->Reserve(tensor.shape[0] * bytes));
  std::vector<DenseWeights> experts(tensor.shape[0]);
  for (size_t e = 0; e < experts.size(); ++e) {
    char* const packed = memory->As<char>() + e * bytes;
    NARROWMM_ASSIGN_OR_RETURN(const Tensor one, ExpertOf(tensor, e));
    const absl::StatusOr<Importer> own = Importer::For(one, options);
    const absl::Status status = own.ok() ? own->Pack(one.data, {0, own->rows()},
                                                     {packed, bytes}, context)
                                         : own.status();
    if (!status.ok()) {
      return internal::About(absl::StrCat("expert ", e), status);
    }
    NARROWMM_ASSIGN_OR_RETURN(experts[e], View({packed, bytes}));
    experts[e].shared_memory_ = memory;
  }
  return experts;
}

absl::StatusOr<DenseWeights> DenseWeights::View(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(const PackedType type, PackedTypeOf(bytes));
  switch (type) {
    case PackedType::kInt4:
      return From(Int4Weights::View(bytes));
    case PackedType::kBlockInt8:
      return From(BlockInt8Weights::View(bytes));
    case PackedType::kInt8:
      return From(Int8Weights::View(bytes));
    case PackedType::kInt16:
      return From(Int16Weights::View(bytes));
    case PackedType::kFp16:
      return From(Fp16Weights::View(bytes));
    case PackedType::kBf16:
      return From(Bf16Weights::View(bytes));
    default:
      return internal::Invalid("the packed weights are sparse, not dense");
  }
}

int64_t DenseWeights::rows() const {
  return std::visit([](const auto& weights) { return weights.rows(); },
                    variant_);
}

int64_t DenseWeights::cols() const {
  return std::visit([](const auto& weights) { return weights.cols(); },
                    variant_);
}

absl::string_view DenseWeights::bytes() const {
  return std::visit([](const auto& weights) { return weights.bytes(); },
                    variant_);
}

absl::Status DenseWeights::Unpack(MatrixView<float> out,
                                  int64_t first_row) const {
  return std::visit(
      [&](const auto& weights) { return weights.Unpack(out, first_row); },
      variant_);
}

absl::StatusOr<DenseWeights> DenseWeights::Select(
    absl::Span<const int64_t> channels) const {
  return std::visit(
      [&](const auto& weights) { return From(weights.Select(channels)); },
      variant_);
}

absl::Status MatMul(MatrixView<const float> x, const DenseWeights& weights,
                    MatrixView<float> y, const DenseOptions& options,
                    Context* context) {
  return std::visit(
      [&](const auto& held) {
        return MatMul(x, held, y, AnyOptions{options}, context);
      },
      weights.variant());
}

absl::Status MatMulWithF32Activations(MatrixView<const float> x,
                                      const DenseWeights& weights,
                                      MatrixView<float> y,
                                      const DenseOptions& options,
                                      Context* context) {
  return std::visit(
      [&](const auto& held) {
        using Options = typename std::decay_t<decltype(held)>::Options;
        if constexpr (std::is_same_v<Options, IntOptions>) {
          return NoF32Activations();
        } else {
          Options own = AnyOptions{options};
          if constexpr (std::is_same_v<Options, BlockOptions>) {
            own.f32_activations = true;
          }
          return MatMul(x, held, y, own, context);
        }
      },
      weights.variant());
}

absl::StatusOr<DenseWeights> internal::ViewPacked(
    const Tensor& tensor, const ImportOptions& options) {
  NARROWMM_ASSIGN_OR_RETURN(DenseWeights weights, ViewData(tensor));
  return Modified(std::move(weights), tensor, options);
}

absl::StatusOr<DenseWeights> internal::Modified(DenseWeights weights,
                                                const Tensor& source,
                                                const ImportOptions& options) {
  NARROWMM_ASSIGN_OR_RETURN(const auto modifiers,
                            NewModifiers(weights.bytes(), source, options));
  if (!modifiers.has_value()) return weights;
  return DenseWeights::ImportWith({source.name,
                                   kPackedType,
                                   {weights.rows(), weights.cols()},
                                   false,
                                   weights.bytes(),
                                   source.scale},
                                  options);
}

absl::StatusOr<std::vector<DenseWeights>> internal::EachExpert(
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

absl::Status internal::MultiplyQuantized(const QuantizedActivations& x,
                                         const DenseWeights& weights,
                                         MatrixView<float> y,
                                         const DenseOptions& options,
                                         Context* context) {
  return std::visit(
      [&](const auto& held) {
        using Weights = std::decay_t<decltype(held)>;
        if constexpr (std::is_same_v<typename Weights::Options, BlockOptions> ||
                      std::is_same_v<Weights, Int8Weights>) {
          return MatMul(x, held, y, AnyOptions{options}, context);
        } else {
          return Invalid(
              "only blockwise and int8 weights take quantized activations");
        }
      },
      weights.variant());
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const DenseWeights& weights,
                                    const Context* context) {
  return std::visit(
      [&](const auto& held) { return ScratchBytes(rows, held, context); },
      weights.variant());
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const DenseWeights& weights,
                                    const DenseOptions& options,
                                    const Context* context) {
  return std::visit(
      [&](const auto& held) {
        return ScratchBytes(rows, held, AnyOptions{options}, context);
      },
      weights.variant());
}

}  // namespace narrowmm
