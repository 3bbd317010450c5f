#include "narrowmm/formats/dense_weights.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/internal/runtime/owned_matrix.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm {
namespace {

// Before anything is allocated for a shape that the data does not bear out.
absl::Status CheckDataSize(const Tensor& tensor,
                           const internal::TensorType& type) {
  const size_t needed = type.BytesOf(tensor.rows() * tensor.cols());
  if (tensor.data.size() == needed) return absl::OkStatus();
  return internal::Invalid("the data of tensor ", internal::Quoted(tensor.name),
                           " does not fit its shape: it has ",
                           tensor.data.size(), " bytes and needs ", needed);
}

// Through f32, which holds a bf16 exactly.
absl::StatusOr<DenseWeights> ImportDecoded(const Tensor& tensor,
                                           const ImportOptions& options,
                                           Context* context) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  const internal::TensorType& type = internal::TypeNamed(tensor.type);
  NARROWMM_RETURN_IF_ERROR(CheckDataSize(tensor, type));
  NARROWMM_ASSIGN_OR_RETURN(auto values, internal::OwnedMatrix<float>::Allocate(
                                             tensor.rows(), tensor.cols()));
  NARROWMM_RETURN_IF_ERROR(ToFloats(tensor, values.view()));
  if (options.exact_bf16 && type.route == internal::Route::kFromBf16) {
    return DenseWeights::From(
        Bf16Weights::Pack(values.view(), WeightOrder::kNByK, context));
  }
  return DenseWeights::From(
      Fp16Weights::Pack(values.view(), WeightOrder::kNByK, context));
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
  if (internal::NeedsDecoding(tensor)) {
    return ImportDecoded(tensor, options, context);
  }
  NARROWMM_ASSIGN_OR_RETURN(const Importer importer,
                            Importer::For(tensor, options));
  NARROWMM_RETURN_IF_ERROR(
      CheckDataSize(tensor, internal::TypeNamed(tensor.type)));
  NARROWMM_ASSIGN_OR_RETURN(
      internal::Buffer buffer,
      internal::Buffer::Allocate(importer.packed_bytes()));
  NARROWMM_RETURN_IF_ERROR(importer.Pack(tensor.data, {0, importer.rows()},
                                         {buffer.As<char>(), buffer.size()},
                                         context));
  NARROWMM_ASSIGN_OR_RETURN(DenseWeights dense,
                            View({buffer.As<char>(), buffer.size()}));
  std::visit(
      [&](auto& weights) { internal::Access::Own(weights, std::move(buffer)); },
      dense.variant_);
  return dense;
}

absl::StatusOr<std::vector<DenseWeights>> DenseWeights::ImportExperts(
    const Tensor& tensor, const ImportOptions& options, Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor first, ExpertOf(tensor, 0));
  NARROWMM_ASSIGN_OR_RETURN(const Importer importer,
                            Importer::For(first, options));
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  NARROWMM_RETURN_IF_ERROR(
      CheckDataSize(tensor, internal::TypeNamed(tensor.type)));
  // An expert alone is often too small for a huge page.
  const size_t bytes = importer.packed_bytes();
  const auto memory = std::make_shared<internal::Buffer>();
  NARROWMM_RETURN_IF_ERROR(memory->Reserve(tensor.shape[0] * bytes));
  std::vector<DenseWeights> experts(tensor.shape[0]);
  for (size_t e = 0; e < experts.size(); ++e) {
    char* const packed = memory->As<char>() + e * bytes;
    const absl::Status status = importer.Pack(
        tensor.data.substr(e * first.data.size(), first.data.size()),
        {0, importer.rows()}, {packed, bytes}, context);
    if (!status.ok()) {
      return absl::Status(status.code(),
                          absl::StrCat("expert ", e, ": ", status.message()));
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
