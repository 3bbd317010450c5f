#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "narrowmm/base/packed.h"
#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/open_files.h"
#include "narrowmm/c/operands.h"

namespace narrowmm::c {
namespace {

using Made = absl::StatusOr<DenseWeights>;

static_assert(NARROWMM_KIND_INT4 == static_cast<int>(PackedType::kInt4) &&
              NARROWMM_KIND_BF16 == static_cast<int>(PackedType::kBf16));
static_assert(NARROWMM_ZERO_POINT == static_cast<int>(Int4Form::kZeroPoint) &&
              NARROWMM_OFFSET == static_cast<int>(Int4Form::kOffset));

absl::StatusOr<narrowmm_pack_options> OptionsFor(
    narrowmm_kind kind, const narrowmm_pack_options* options) {
  NARROWMM_ASSIGN_OR_RETURN(auto given, ReadOptions(options));
  const bool has_blocks =
      kind == NARROWMM_KIND_INT4 || kind == NARROWMM_KIND_BLOCK_INT8;
  if (!has_blocks && (given.block != 0 || given.form != 0)) {
    return Invalid("only int4 and block int8 have a block and a form");
  }
  if (given.form < NARROWMM_SYMMETRIC || given.form > NARROWMM_OFFSET ||
      (given.form == NARROWMM_ZERO_POINT && kind != NARROWMM_KIND_INT4)) {
    return Invalid("that kind of weights has no form ", given.form);
  }
  if (given.per_tensor != 0 && kind != NARROWMM_KIND_INT8 &&
      kind != NARROWMM_KIND_INT16) {
    return Invalid("only int8 and int16 have per_tensor");
  }
  if (given.importance != nullptr && kind != NARROWMM_KIND_INT4) {
    return Invalid("only int4 has importance");
  }
  if (given.block == 0) given.block = Int4Format().block;
  return given;
}

Int4Format Int4FormatOf(const narrowmm_pack_options& options) {
  return {options.block, static_cast<Int4Form>(options.form)};
}

BlockInt8Format BlockInt8FormatOf(const narrowmm_pack_options& options) {
  return {options.block, options.form == NARROWMM_OFFSET};
}

WeightOrder OrderOf(const narrowmm_pack_options& options) {
  return options.k_by_n != 0 ? WeightOrder::kKByN : WeightOrder::kNByK;
}

Made Pack(narrowmm_kind kind, const narrowmm_matrix& values,
          const narrowmm_pack_options& options, Context* context) {
  const auto from_any_floats = [&](const auto& make) {
    return WithView<const float, const Float16, const BFloat16>(
        "values", values, [&](auto w) { return DenseWeights::From(make(w)); });
  };
  const Scaling scaling =
      options.per_tensor != 0 ? Scaling::kPerTensor : Scaling::kPerChannel;
  const WeightOrder order = OrderOf(options);
  NARROWMM_ASSIGN_OR_RETURN(
      const auto importance,
      ListOf("importance", options.importance, options.importance_count));
  switch (kind) {
    case NARROWMM_KIND_INT4:
      return from_any_floats([&](auto w) {
        return Int4Weights::QuantizeWith(
            w, {Int4FormatOf(options), order, importance}, context);
      });
    case NARROWMM_KIND_BLOCK_INT8:
      return from_any_floats([&](auto w) {
        return BlockInt8Weights::QuantizeWith(
            w, {BlockInt8FormatOf(options), order}, context);
      });
    case NARROWMM_KIND_INT8:
      return from_any_floats([&](auto w) {
        return Int8Weights::QuantizeWith(w, {scaling, order}, context);
      });
    case NARROWMM_KIND_INT16:
      return from_any_floats([&](auto w) {
        return Int16Weights::QuantizeWith(w, {scaling, order}, context);
      });
    case NARROWMM_KIND_FP16:
      return from_any_floats(
          [&](auto w) { return Fp16Weights::Pack(w, order, context); });
    case NARROWMM_KIND_BF16:
      return WithView<const float, const BFloat16>(
          "values", values, [&](auto w) {
            return DenseWeights::From(Bf16Weights::Pack(w, order, context));
          });
    default:
      return Invalid("values cannot be packed as the kind ", kind);
  }
}

template <typename Weights, typename Code, typename Format>
Made FromBlockCodes(const narrowmm_matrix& codes, Format format,
                    const narrowmm_matrix& scales,
                    const narrowmm_matrix& shifts) {
  NARROWMM_ASSIGN_OR_RETURN(const auto q, ViewOf<const Code>("codes", codes));
  NARROWMM_ASSIGN_OR_RETURN(const auto s,
                            ViewOf<const float>("scales", scales));
  NARROWMM_ASSIGN_OR_RETURN(const auto m,
                            ViewOf<const float>("shifts", shifts));
  return DenseWeights::From(Weights::FromCodes(q, format, s, m));
}

template <typename Int, typename... Others>
Made FromIntCodes(const narrowmm_matrix& codes, const narrowmm_matrix& scales,
                  const narrowmm_matrix& shifts, WeightOrder order) {
  return WithView<const Int, const Others...>(
      "codes", codes, [&](auto q) -> Made {
        using Code = std::remove_pointer_t<decltype(q.data())>;
        NARROWMM_ASSIGN_OR_RETURN(const auto s,
                                  ElementsOf<const float>("scales", scales));
        NARROWMM_ASSIGN_OR_RETURN(const auto z,
                                  ElementsOf<Code>("shifts", shifts));
        return DenseWeights::From(
            IntWeights<Int>::FromCodesWith(q, s, z, order));
      });
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_weights_pack(narrowmm_kind kind,
                                      narrowmm_matrix values,
                                      const narrowmm_pack_options* options,
                                      narrowmm_context* context,
                                      narrowmm_weights** weights) {
  return Create(weights, [&]() -> Made {
    NARROWMM_ASSIGN_OR_RETURN(const auto given, OptionsFor(kind, options));
    return Pack(kind, values, given, ValueOf(context));
  });
}

narrowmm_status narrowmm_weights_from_codes(
    narrowmm_kind kind, narrowmm_matrix codes, narrowmm_matrix scales,
    narrowmm_matrix shifts, const narrowmm_pack_options* options,
    narrowmm_weights** weights) {
  return Create(weights, [&]() -> Made {
    NARROWMM_ASSIGN_OR_RETURN(const auto given, OptionsFor(kind, options));
    const bool has_blocks =
        kind == NARROWMM_KIND_INT4 || kind == NARROWMM_KIND_BLOCK_INT8;
    if (given.importance != nullptr || (has_blocks && given.k_by_n != 0)) {
      return Invalid("codes take no importance, and those in blocks no k_by_n");
    }
    switch (kind) {
      case NARROWMM_KIND_INT4:
        return FromBlockCodes<Int4Weights, uint8_t>(codes, Int4FormatOf(given),
                                                    scales, shifts);
      case NARROWMM_KIND_BLOCK_INT8:
        return FromBlockCodes<BlockInt8Weights, int8_t>(
            codes, BlockInt8FormatOf(given), scales, shifts);
      case NARROWMM_KIND_INT8:
        return FromIntCodes<int8_t, uint8_t>(codes, scales, shifts,
                                             OrderOf(given));
      case NARROWMM_KIND_INT16:
        return FromIntCodes<int16_t>(codes, scales, shifts, OrderOf(given));
      default:
        return Invalid("the kind ", kind, " has no codes");
    }
  });
}

narrowmm_status narrowmm_weights_select(const narrowmm_weights* weights,
                                        const int64_t* channels, size_t count,
                                        narrowmm_weights** selected) {
  return Create(selected, [&]() -> Made {
    NARROWMM_RETURN_IF_ERROR(NotNull("weights", weights));
    NARROWMM_ASSIGN_OR_RETURN(const auto list,
                              SpanOf("channels", channels, count));
    return weights->value.Select(list);
  });
}

narrowmm_status narrowmm_weights_unpack(const narrowmm_weights* weights,
                                        int64_t first_row,
                                        narrowmm_matrix out) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("weights", weights));
    NARROWMM_ASSIGN_OR_RETURN(const auto values, ViewOf<float>("out", out));
    return weights->value.Unpack(values, first_row);
  });
}

narrowmm_kind narrowmm_weights_kind(const narrowmm_weights* weights) {
  narrowmm_kind kind = 0;
  if (weights != nullptr) {
    narrowmm_packed_kind(narrowmm_weights_bytes(weights), &kind);
  }
  return kind;
}

int64_t narrowmm_weights_rows(const narrowmm_weights* weights) {
  return weights != nullptr ? weights->value.rows() : 0;
}

int64_t narrowmm_weights_cols(const narrowmm_weights* weights) {
  return weights != nullptr ? weights->value.cols() : 0;
}

void narrowmm_weights_destroy(narrowmm_weights* weights) { delete weights; }

narrowmm_bytes narrowmm_weights_bytes(const narrowmm_weights* weights) {
  return BytesOf(weights != nullptr ? weights->value.bytes()
                                    : absl::string_view());
}

narrowmm_status narrowmm_weights_view(narrowmm_bytes bytes,
                                      narrowmm_weights** weights) {
  return Create(weights, [&]() -> Made {
    NARROWMM_ASSIGN_OR_RETURN(const auto packed, TextOf(bytes));
    NARROWMM_ASSIGN_OR_RETURN(DenseWeights view, DenseWeights::View(packed));
    // A packed model from 0.2.0 has the scale beside them.
    Tensor tensor = {
        "", kPackedType, {view.rows(), view.cols()}, false, view.bytes()};
    Recognize(tensor);
    return internal::Modified(std::move(view), tensor, {});
  });
}

narrowmm_status narrowmm_packed_kind(narrowmm_bytes bytes,
                                     narrowmm_kind* kind) {
  return Store("kind", kind, [&]() -> absl::StatusOr<narrowmm_kind> {
    NARROWMM_ASSIGN_OR_RETURN(const auto packed, TextOf(bytes));
    NARROWMM_ASSIGN_OR_RETURN(const PackedType type, PackedTypeOf(packed));
    return static_cast<narrowmm_kind>(type);
  });
}

}  // extern "C"
}  // namespace narrowmm::c
