// The part of the C++ interface that jobs.cc calls, made of calls to the C one.

#ifndef NARROWMM_TESTING_THROUGH_C_H_
#define NARROWMM_TESTING_THROUGH_C_H_

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "narrowmm/formats/tensor.h"
#include "narrowmm/narrowmm.h"
#include "narrowmm/testing/c_support.h"

namespace narrowmm::test::through_c {

// Runs call(a context that forces the same instruction set).
template <typename Call>
absl::Status Run(const Context* context, const Call& call) {
  Owned<narrowmm_context> own;
  narrowmm_status status = narrowmm_context_create(own.out());
  if (status == NARROWMM_OK && context != nullptr) {
    const std::string isa(IsaName(context->isa()));
    status = narrowmm_context_set_isa(own, isa.c_str());
  }
  if (status == NARROWMM_OK) status = call(own);
  return status == NARROWMM_OK ? absl::OkStatus()
                               : absl::UnknownError(narrowmm_last_error());
}

template <typename T>
const T* DataOrNull(absl::Span<const T> values) {
  return values.empty() ? nullptr : values.data();
}

// ---- Quantizing ----

template <typename In, typename Out>
absl::Status Convert(In in, Out out, Context* context) {
  return Run(context, [&](narrowmm_context* c) {
    return narrowmm_convert(MatrixOf(in), MatrixOf(out), c);
  });
}

template <typename In, typename Out>
absl::Status Quantize(In in, Quantization rule, Out out, Context* context) {
  return Run(context, [&](narrowmm_context* c) {
    return narrowmm_quantize(
        MatrixOf(in),
        {rule.is_onnx() ? rule.scale() : 0, rule.multiplier(),
         rule.zero_point(), rule.is_onnx()},
        MatrixOf(out), c);
  });
}

inline absl::StatusOr<Quantization> QuantizeDynamic(MatrixView<float> in,
                                                    MatrixView<uint8_t> out,
                                                    Context* context) {
  narrowmm_quantization rule = {};
  absl::Status status = Run(context, [&](narrowmm_context* c) {
    return narrowmm_quantize_dynamic(MatrixOf(in), MatrixOf(out), &rule, c);
  });
  if (!status.ok()) return status;
  return Quantization::Onnx(rule.scale, rule.zero_point);
}

template <typename In, typename Out>
absl::Status Dequantize(In in, Quantization rule, Out out, Context* context) {
  return Run(context, [&](narrowmm_context* c) {
    return narrowmm_dequantize(MatrixOf(in),
                               {rule.scale(), 0, rule.zero_point(), 0},
                               MatrixOf(out), c);
  });
}

struct QuantizedActivations {
  static absl::StatusOr<QuantizedActivations> Quantize(MatrixView<float> in,
                                                       ActivationFormat format,
                                                       Context* context) {
    const int64_t blocks = in.cols() == 0 ? format.block == kWholeRow
                                          : (in.cols() - 1) / format.block + 1;
    QuantizedActivations x = {format,
                              {in.rows(), in.cols()},
                              {in.rows(), blocks},
                              {in.rows(), blocks}};
    absl::Status status = Run(context, [&](narrowmm_context* c) {
      return narrowmm_quantize_blocks(MatrixOf(in), x.Blocks(), c);
    });
    if (!status.ok()) return status;
    return x;
  }

  narrowmm_blocks Blocks() const {
    return {format.block, MatrixOf(codes), MatrixOf(scales),
            format.has_offsets ? MatrixOf(offsets) : narrowmm_matrix{}};
  }

  ActivationFormat format;
  Matrix<int8_t> codes;
  Matrix<float> scales;
  Matrix<float> offsets;
};

inline absl::Status Dequantize(const QuantizedActivations& in,
                               MatrixView<float> out, Context* context) {
  return Run(context, [&](narrowmm_context* c) {
    return narrowmm_dequantize_blocks(in.Blocks(), MatrixOf(out), c);
  });
}

// ---- Dense products ----

class DenseWeights {
 public:
  using Made = absl::StatusOr<DenseWeights>;

  static Made Import(const Tensor& tensor, Context* context) {
    return Make(context, [&](narrowmm_context* c, narrowmm_weights** out) {
      return narrowmm_weights_import(
          {tensor.name.c_str(), tensor.type.c_str(), tensor.shape.data(),
           tensor.shape.size(), BytesOf(tensor.data), tensor.column_major},
          nullptr, c, out);
    });
  }

  static Made View(absl::string_view bytes) {
    return Make(nullptr, [&](narrowmm_context*, narrowmm_weights** out) {
      return narrowmm_weights_view(BytesOf(bytes), out);
    });
  }

  const narrowmm_weights* handle() const { return handle_; }
  absl::string_view bytes() const {
    return TextOf(narrowmm_weights_bytes(handle_));
  }

 protected:
  static Made PackAs(narrowmm_kind kind, MatrixView<const float> values,
                     narrowmm_pack_options options, Context* context) {
    return Make(context, [&](narrowmm_context* c, narrowmm_weights** out) {
      return narrowmm_weights_pack(kind, MatrixOf(values), &options, c, out);
    });
  }

  static Made CodesAs(narrowmm_kind kind, narrowmm_matrix codes,
                      narrowmm_matrix scales, narrowmm_matrix shifts,
                      narrowmm_pack_options options) {
    return Make(nullptr, [&](narrowmm_context*, narrowmm_weights** out) {
      return narrowmm_weights_from_codes(kind, codes, scales, shifts, &options,
                                         out);
    });
  }

 private:
  template <typename Create>
  static Made Make(Context* context, const Create& create) {
    DenseWeights weights;
    absl::Status status = Run(context, [&](narrowmm_context* c) {
      return create(c, weights.handle_.out());
    });
    if (!status.ok()) return status;
    return weights;
  }

  Owned<narrowmm_weights> handle_;
};

struct Int4Weights : DenseWeights {
  static Made Quantize(MatrixView<const float> values, Int4Format format,
                       Context* context) {
    return QuantizeWith(values, {format}, context);
  }

  static Made QuantizeWith(MatrixView<const float> values,
                           const Int4Packing& packing, Context* context) {
    auto options = Sized<narrowmm_pack_options>();
    options.block = packing.format.block;
    options.form = static_cast<narrowmm_form>(packing.format.form);
    options.k_by_n = packing.order == WeightOrder::kKByN;
    options.importance = DataOrNull(packing.importance);
    options.importance_count = packing.importance.size();
    return PackAs(NARROWMM_KIND_INT4, values, options, context);
  }
};

struct BlockInt8Weights : DenseWeights {
  static Made QuantizeWith(MatrixView<const float> values,
                           const BlockInt8Packing& packing, Context* context) {
    auto options = Sized<narrowmm_pack_options>();
    options.block = packing.format.block;
    options.form =
        packing.format.has_offsets ? NARROWMM_OFFSET : NARROWMM_SYMMETRIC;
    options.k_by_n = packing.order == WeightOrder::kKByN;
    return PackAs(NARROWMM_KIND_BLOCK_INT8, values, options, context);
  }

  static Made FromCodes(MatrixView<const int8_t> codes, BlockInt8Format format,
                        MatrixView<const float> scales,
                        MatrixView<float> offsets) {
    auto options = Sized<narrowmm_pack_options>();
    options.block = format.block;
    options.form = format.has_offsets ? NARROWMM_OFFSET : NARROWMM_SYMMETRIC;
    return CodesAs(NARROWMM_KIND_BLOCK_INT8, MatrixOf(codes), MatrixOf(scales),
                   MatrixOf(offsets), options);
  }
};

template <typename Int>
struct IntWeights : DenseWeights {
  static constexpr narrowmm_kind kKind =
      sizeof(Int) == 1 ? NARROWMM_KIND_INT8 : NARROWMM_KIND_INT16;

  static Made Quantize(MatrixView<const float> values, Scaling scaling,
                       Context* context) {
    auto options = Sized<narrowmm_pack_options>();
    options.per_tensor = scaling == Scaling::kPerTensor;
    return PackAs(kKind, values, options, context);
  }

  static Made FromCodes(MatrixView<const Int> codes,
                        const std::vector<float>& scales) {
    return CodesAs(kKind, MatrixOf(codes), MatrixOf(Matrix<float>::Row(scales)),
                   {}, Sized<narrowmm_pack_options>());
  }

  static Made FromCodesWith(MatrixView<const uint8_t> codes,
                            const std::vector<float>& scales,
                            absl::Span<uint8_t> zeros, WeightOrder order) {
    auto options = Sized<narrowmm_pack_options>();
    options.k_by_n = order == WeightOrder::kKByN;
    return CodesAs(kKind, MatrixOf(codes), MatrixOf(Matrix<float>::Row(scales)),
                   MatrixOf(MatrixView<uint8_t>(
                       zeros.data(), 1, static_cast<int64_t>(zeros.size()))),
                   options);
  }
};

template <narrowmm_kind kKind>
struct FloatWeights : DenseWeights {
  static Made Pack(MatrixView<const float> values, WeightOrder order,
                   Context* context) {
    auto options = Sized<narrowmm_pack_options>();
    options.k_by_n = order == WeightOrder::kKByN;
    return PackAs(kKind, values, options, context);
  }
};
using Fp16Weights = FloatWeights<NARROWMM_KIND_FP16>;
using Bf16Weights = FloatWeights<NARROWMM_KIND_BF16>;
using F32Weights = FloatWeights<NARROWMM_KIND_F32>;
using Fp8Weights = FloatWeights<NARROWMM_KIND_FP8>;

// Only for codes.
inline narrowmm_matrix MatrixOf(const OutputView& y) {
  return {y.data(), y.type() == ElementType::kInt8 ? NARROWMM_I8 : NARROWMM_U8,
          y.rows(), y.cols(), y.stride()};
}
using test::MatrixOf;

template <typename X, typename Y, typename Options>
absl::Status MatMul(X x, const DenseWeights& weights, Y y,
                    const Options& options, Context* context) {
  auto own = Sized<narrowmm_matmul_options>();
  narrowmm_channels channels = {};
  narrowmm_quantization rule = {};
  if (options.channels) {
    channels = {options.channels->first, options.channels->count};
    own.channels = &channels;
  }
  if constexpr (std::is_same_v<Options, RawSumOptions>) {
    rule.zero_point = options.zero_point;
    own.row_zero_points = DataOrNull(options.row_zero_points);
    own.row_zero_points_count = options.row_zero_points.size();
    own.quantization = &rule;
  } else {
    const Epilogue& epilogue = options.epilogue;
    own.alpha = &epilogue.alpha;
    own.beta = &epilogue.beta;
    own.min = &epilogue.min;
    own.max = &epilogue.max;
    own.activation = static_cast<narrowmm_activation>(epilogue.activation);
    own.bias = DataOrNull(epilogue.bias);
    own.bias_count = epilogue.bias.size();
  }
  if constexpr (std::is_same_v<Options, BlockOptions>) {
    own.f32_activations = options.f32_activations;
    if (options.activations) {
      own.activation_block = options.activations->block;
      own.activation_offsets = options.activations->has_offsets;
    }
  } else if constexpr (std::is_same_v<Options, Bf16Options>) {
    own.bf16_activations = options.bf16_activations;
  } else if constexpr (std::is_same_v<Options, IntOptions>) {
    if (options.activations) {
      rule = {options.activations->scale(), 0,
              options.activations->zero_point(), 0};
      own.quantization = &rule;
    }
  }
  narrowmm_quantization of_y = {};
  if constexpr (std::is_same_v<Y, OutputView>) {
    of_y = {y.quantization().scale(), 0, y.quantization().zero_point(),
            y.quantization().is_onnx()};
    own.y_quantization = &of_y;
  }
  return Run(context, [&](narrowmm_context* c) {
    return narrowmm_matmul(MatrixOf(x), weights.handle(), MatrixOf(y), &own, c);
  });
}

// ---- Sparse times dense ----

inline narrowmm_csr ToC(const CsrView<int32_t>& csr) {
  return {csr.rows,           csr.cols,           NARROWMM_I32,
          csr.offsets.data(), csr.columns.data(), csr.values.data(),
          csr.values.size()};
}

struct SparseWeights {
  template <typename Create>
  static absl::StatusOr<SparseWeights> Make(const Create& create) {
    SparseWeights weights;
    absl::Status status = Run(nullptr, [&](narrowmm_context*) {
      return create(weights.handle.out());
    });
    if (!status.ok()) return status;
    return weights;
  }

  static absl::StatusOr<SparseWeights> FromCsr(const CsrView<int32_t>& csr) {
    return Make(
        [&](auto out) { return narrowmm_sparse_from_csr(ToC(csr), out); });
  }
  static absl::StatusOr<SparseWeights> FromDense(const Matrix<float>& dense) {
    return Make([&](auto out) {
      return narrowmm_sparse_from_dense(MatrixOf(dense), out);
    });
  }
  absl::StatusOr<SparseWeights> As(ElementType type) const {
    return Make([&](auto out) {
      return narrowmm_sparse_as(handle, NARROWMM_F32 + static_cast<int>(type),
                                out);
    });
  }

  absl::string_view bytes() const {
    return TextOf(narrowmm_sparse_bytes(handle));
  }

  Owned<narrowmm_sparse> handle;
};

template <typename Sparse>
absl::Status MatMul(const Sparse& a, const Matrix<float>& b,
                    MatrixView<float> c, const SparseOptions& options,
                    Context* context) {
  const narrowmm_spmm_options own = {
      sizeof(own),         &options.min,
      &options.max,        DataOrNull(options.bias),
      options.bias.size(), options.accumulate};
  return Run(context, [&](narrowmm_context* in) {
    if constexpr (std::is_same_v<Sparse, SparseWeights>) {
      return narrowmm_spmm(a.handle, MatrixOf(b), MatrixOf(c), &own, in);
    } else {
      return narrowmm_spmm_csr(ToC(a), MatrixOf(b), MatrixOf(c), &own, in);
    }
  });
}

// ---- Sums ----

template <auto kSum>
constexpr auto kSumWith = [](const auto& in, absl::Span<float> out,
                             const ReduceOptions& options, Context* context) {
  const narrowmm_sum_options own = {sizeof(own), &options.scale,
                                    options.accumulate};
  return Run(context, [&](narrowmm_context* c) {
    return kSum(MatrixOf(in), out.data(), out.size(), &own, c);
  });
};

template <typename... Arguments>
absl::Status SumColumns(const Arguments&... arguments) {
  return kSumWith<narrowmm_sum_columns>(arguments...);
}

template <typename... Arguments>
absl::Status SumRows(const Arguments&... arguments) {
  return kSumWith<narrowmm_sum_rows>(arguments...);
}

}  // namespace narrowmm::test::through_c

#endif  // NARROWMM_TESTING_THROUGH_C_H_
