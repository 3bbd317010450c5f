#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "narrowmm/base/packed.h"
#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/open_files.h"
#include "narrowmm/c/operands.h"
#include "narrowmm/formats/dense_import.h"
#include "narrowmm/formats/format_table.h"

namespace narrowmm::c {
namespace {

using Made = absl::StatusOr<DenseWeights>;

static_assert(NARROWMM_KIND_INT4 == static_cast<int>(PackedType::kInt4) &&
              NARROWMM_KIND_BF16 == static_cast<int>(PackedType::kBf16));
static_assert(NARROWMM_ZERO_POINT == static_cast<int>(Int4Form::kZeroPoint) &&
              NARROWMM_OFFSET == static_cast<int>(Int4Form::kOffset));

// A kind is a class of weights, so one name may have two.
absl::StatusOr<WeightFormat> FormatOf(narrowmm_kind kind,
                                      const narrowmm_pack_options& options) {
  const internal::FormatRow* const row =
      internal::FirstFormatOf(static_cast<PackedType>(kind));
  if (row == nullptr) return Invalid("there is no dense kind ", kind);
  WeightFormat format = {row->name, options.block,
                         static_cast<Int4Form>(options.form)};
  if (row->Has(internal::FormatRow::kWholeRows) && format.block == 0) {
    format.block = kWholeRow;
  }
  NARROWMM_ASSIGN_OR_RETURN(const auto* const found,
                            internal::FindFormat(format));
  NARROWMM_RETURN_IF_ERROR(CheckPackable(*found, format));
  if (found == row) return format;
  return Invalid("the kind ", kind, " has no block of ", options.block);
}

WeightOrder OrderOf(const narrowmm_pack_options& options) {
  return options.k_by_n != 0 ? WeightOrder::kKByN : WeightOrder::kNByK;
}

Made Pack(const WeightFormat& format, const narrowmm_matrix& values,
          const narrowmm_pack_options& given, Context* context) {
  PackOptions options = {OrderOf(given)};
  if (given.per_tensor != 0) options.scaling = Scaling::kPerTensor;
  NARROWMM_ASSIGN_OR_RETURN(
      options.importance,
      ListOf("importance", given.importance, given.importance_count));
  return WithView<const float, const Float16, const BFloat16>(
      "values", values,
      [&](auto w) { return DenseWeights::Pack(w, format, options, context); });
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
    NARROWMM_ASSIGN_OR_RETURN(const auto given, ReadOptions(options));
    NARROWMM_ASSIGN_OR_RETURN(const auto format, FormatOf(kind, given));
    return Pack(format, values, given, ValueOf(context));
  });
}

narrowmm_status narrowmm_weights_pack_as(const char* format,
                                         narrowmm_matrix values,
                                         const narrowmm_pack_options* options,
                                         narrowmm_context* context,
                                         narrowmm_weights** weights) {
  return Create(weights, [&]() -> Made {
    NARROWMM_RETURN_IF_ERROR(NotNull("format", format));
    NARROWMM_ASSIGN_OR_RETURN(const auto given, ReadOptions(options));
    return Pack({format, given.block, static_cast<Int4Form>(given.form)},
                values, given, ValueOf(context));
  });
}

const char* narrowmm_format_name(size_t index) {
  return internal::FormatNameAt(index);
}

narrowmm_status narrowmm_weights_from_codes(
    narrowmm_kind kind, narrowmm_matrix codes, narrowmm_matrix scales,
    narrowmm_matrix shifts, const narrowmm_pack_options* options,
    narrowmm_weights** weights) {
  return Create(weights, [&]() -> Made {
    NARROWMM_ASSIGN_OR_RETURN(const auto given, ReadOptions(options));
    NARROWMM_ASSIGN_OR_RETURN(const auto format, FormatOf(kind, given));
    NARROWMM_ASSIGN_OR_RETURN(const FormatTraits traits, TraitsOf(format));
    if (given.importance != nullptr ||
        (traits.has_blocks && (given.k_by_n != 0 || given.per_tensor != 0))) {
      return Invalid(
          "codes take no importance, and those in blocks no k_by_n or "
          "per_tensor");
    }
    const int64_t block = internal::BlockOf(format);
    switch (kind) {
      case NARROWMM_KIND_INT4:
        return FromBlockCodes<Int4Weights, uint8_t>(
            codes, Int4Format{block, format.form}, scales, shifts);
      case NARROWMM_KIND_BLOCK_INT8:
        return FromBlockCodes<BlockInt8Weights, int8_t>(
            codes, BlockInt8Format{block, format.form == Int4Form::kOffset},
            scales, shifts);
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

narrowmm_format narrowmm_weights_format(const narrowmm_weights* weights) {
  if (weights == nullptr) return {};
  // No name is too long for a std::string's own room, so this cannot throw.
  const WeightFormat format = weights->value.format();
  return {internal::DenseState::Of(weights->value).row->name, format.block,
          static_cast<narrowmm_form>(format.form)};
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
