#include "narrowmm/formats/dense_weights.h"

#include <cstddef>
#include <cstdint>
#include <variant>

#include "narrowmm/base/owned_matrix.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/gguf_blocks.h"
#include "narrowmm/formats/gguf_types.h"
#include "narrowmm/formats/tensor_size.h"

namespace narrowmm {
namespace {

namespace gguf = internal::gguf;

template <typename Weights, auto kDecode, typename Format>
absl::StatusOr<DenseWeights> ImportBlocks(const Tensor& tensor, Format format) {
  const internal::GgufBlock stored = internal::GgufBlockOf(tensor.type);
  const int64_t blocks = tensor.cols() / stored.values;
  const int64_t parameters = stored.values / format.block;
  return DenseWeights::From(Weights::FromRows(
      tensor.rows(), tensor.cols(), format,
      [&](int64_t row, auto codes, auto scales, auto offsets) {
        const auto* block =
            reinterpret_cast<const uint8_t*>(tensor.data.data()) +
            row * blocks * stored.bytes;
        for (int64_t b = 0; b < blocks; ++b, block += stored.bytes) {
          kDecode(block, &codes[b * stored.values], &scales[b * parameters],
                  offsets.empty() ? nullptr : &offsets[b * parameters]);
        }
      }));
}

template <auto kDecode>
absl::StatusOr<DenseWeights> ImportInt4(const Tensor& tensor, Int4Form form) {
  return ImportBlocks<Int4Weights, kDecode>(tensor, Int4Format{32, form});
}

template <auto kDecode>
absl::StatusOr<DenseWeights> ImportInt8(const Tensor& tensor,
                                        BlockInt8Format format) {
  return ImportBlocks<BlockInt8Weights, kDecode>(tensor, format);
}

template <typename T>
absl::StatusOr<DenseWeights> PackInPlace(const Tensor& tensor,
                                         Context* context) {
  const MatrixView<const T> values(
      reinterpret_cast<const T*>(tensor.data.data()), tensor.rows(),
      tensor.cols());
  return DenseWeights::From(
      Fp16Weights::Pack(values, WeightOrder::kNByK, context));
}

absl::StatusOr<DenseWeights> ImportFloats(const Tensor& tensor,
                                          Context* context) {
  const auto address = reinterpret_cast<uintptr_t>(tensor.data.data());
  if (!tensor.column_major &&
      address % internal::FloatBytes(tensor.type) == 0) {
    if (tensor.type == "F16") return PackInPlace<Float16>(tensor, context);
    if (tensor.type == "BF16") return PackInPlace<BFloat16>(tensor, context);
    if (tensor.type == "F32") return PackInPlace<float>(tensor, context);
  }
  NARROWMM_ASSIGN_OR_RETURN(auto values, internal::OwnedMatrix<float>::Allocate(
                                             tensor.rows(), tensor.cols()));
  NARROWMM_RETURN_IF_ERROR(ToFloats(tensor, values.view()));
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
  return internal::GgufBlockOf(tensor.type).values != 0;
}

absl::StatusOr<DenseWeights> DenseWeights::Import(const Tensor& tensor,
                                                  Context* context) {
  if (!CanImport(tensor)) {
    return internal::Invalid("tensor ", internal::Quoted(tensor.name),
                             " has the type ", internal::Quoted(tensor.type),
                             ", which cannot be imported");
  }
  NARROWMM_RETURN_IF_ERROR(internal::CheckTensorShape(tensor.shape));
  const auto [values, bytes] = internal::GgufBlockOf(tensor.type);
  if (tensor.cols() % values != 0 ||
      static_cast<int64_t>(tensor.data.size()) !=
          tensor.rows() * tensor.cols() / values * bytes) {
    return internal::Invalid("the data of tensor ",
                             internal::Quoted(tensor.name),
                             " does not fit its shape");
  }

  const absl::string_view type = tensor.type;
  if (type == "Q4_0") {
    return ImportInt4<gguf::DecodeQ4<false>>(tensor, Int4Form::kSymmetric);
  }
  if (type == "Q4_1") {
    return ImportInt4<gguf::DecodeQ4<true>>(tensor, Int4Form::kOffset);
  }
  if (type == "Q4_K") {
    return ImportInt4<gguf::DecodeK<uint8_t>>(tensor, Int4Form::kOffset);
  }
  if (type == "Q5_0") {
    return ImportInt8<gguf::DecodeQ5<false>>(tensor, {32, false});
  }
  if (type == "Q5_1") {
    return ImportInt8<gguf::DecodeQ5<true>>(tensor, {32, true});
  }
  if (type == "Q5_K") {
    return ImportInt8<gguf::DecodeK<int8_t>>(tensor, {32, true});
  }
  if (type == "Q6_K") return ImportInt8<gguf::DecodeQ6K>(tensor, {16, false});
  if (type == "Q8_0") return ImportInt8<gguf::DecodeQ8>(tensor, {32, false});
  return ImportFloats(tensor, context);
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

absl::Status MatMul(MatrixView<const float> x, const DenseWeights& weights,
                    MatrixView<float> y, const DenseOptions& options,
                    Context* context) {
  return std::visit(
      [&](const auto& held) {
        return MatMul(x, held, y, AnyOptions{options}, context);
      },
      weights.variant());
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const DenseWeights& weights,
                                    const Context* context) {
  return std::visit(
      [&](const auto& held) { return ScratchBytes(rows, held, context); },
      weights.variant());
}

}  // namespace narrowmm
