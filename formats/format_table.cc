#include "narrowmm/formats/format_table.h"

#include <type_traits>
#include <variant>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "narrowmm/base/status.h"
#include "narrowmm/gemm_fp16/import.h"
#include "narrowmm/internal/blockwise/codecs/codecs.h"
#include "narrowmm/internal/blockwise/fit/gguf.h"

namespace narrowmm::internal {
namespace {

using Held = absl::StatusOr<HeldWeights>;

template <typename Weights, typename Packing>
Held Quantize(const PackJob& job, const Packing& packing) {
  return Hold(std::visit(
      [&](auto values) {
        return Weights::QuantizeWith(values, packing, job.context);
      },
      job.values));
}

Held PackInt4(const PackJob& job) {
  return Quantize<Int4Weights>(
      job, Int4Packing{{BlockOf(job.format), job.format.form},
                       job.options.order,
                       job.options.importance});
}

Held PackBlockInt8(const PackJob& job) {
  return Quantize<BlockInt8Weights>(
      job, BlockInt8Packing{
               {BlockOf(job.format), job.format.form == Int4Form::kOffset},
               job.options.order});
}

template <typename Weights>
Held PackIntegers(const PackJob& job) {
  return Quantize<Weights>(job,
                           IntPacking{job.options.scaling, job.options.order});
}

template <typename Weights>
Held PackFloats(const PackJob& job) {
  return Hold(std::visit(
      [&](auto values) {
        return Weights::Pack(values, job.options.order, job.context);
      },
      job.values));
}

template <typename Weights>
constexpr PackedType kBlockType =
    std::is_same_v<Weights, Int4Weights> ? PackedType::kInt4
                                         : PackedType::kBlockInt8;
template <typename Weights>
constexpr WeightClass kBlockClass =
    ClassOf<Weights>::StoredAs(kBlockType<Weights>);

template <typename Weights>
Held PackGguf(const PackJob& job) {
  const SourceWeights source = std::visit(
      [&](auto values) { return SourceWeights(values, job.options.order); },
      job.values);
  return Hold(Access::Wrap<Weights>(
      QuantizeToCodec(job.row.codec, kBlockType<Weights>, source,
                      job.options.importance, job.context)));
}

PanelImporter ImportGguf(const ImportJob& job) {
  return BlockWeights::Importer(job.row.codec(job.isa), job.row.weights.type,
                                job.rows, job.cols);
}

template <typename Stored>
PanelImporter ImportFloats(const ImportJob& job) {
  return FloatImporter<Stored>(job.gguf_id, job.isa, job.rows, job.cols);
}

PanelImporter ImportFp8(const ImportJob& job) {
  return Fp8Importer(job.rows, job.cols);
}

template <typename Weights>
constexpr FormatRow Integers(const char* name, int bits, PackedType type,
                             int choices = 0) {
  return {name, bits, choices | FormatRow::kScaling,
          ClassOf<Weights>::StoredAs(type), PackIntegers<Weights>};
}

template <typename Stored>
constexpr FormatRow Floats(const char* name, const char* tensor_type,
                           PackedType type) {
  using Weights = FloatWeights<Stored>;
  return {name,
          8 * sizeof(Stored),
          0,
          ClassOf<Weights>::StoredAs(type),
          PackFloats<Weights>,
          tensor_type,
          ImportFloats<Stored>};
}

// A GGUF block type, and the class that holds it.
template <typename SomeCodec, typename Weights = BlockInt8Weights>
constexpr FormatRow Blocks(const char* type, int bits) {
  return {type,
          bits,
          FormatRow::kImportance,
          kBlockClass<Weights>,
          PackGguf<Weights>,
          type,
          ImportGguf,
          FindCodec<SomeCodec>};
}

// One that is not worth making without a model's own training or calibration.
template <typename SomeCodec>
constexpr FormatRow Imported(const char* type, int bits) {
  FormatRow row = Blocks<SomeCodec>(type, bits);
  row.choices = 0;
  row.pack = nullptr;
  return row;
}

constexpr FormatRow kTable[] = {
    {"int4", 4,
     FormatRow::kBlockChoice | FormatRow::kZeroPoint | FormatRow::kImportance,
     kBlockClass<Int4Weights>, PackInt4},
    Integers<Int8Weights>("int8", 8, PackedType::kInt8, FormatRow::kWholeRows),
    {"int8", 8, FormatRow::kBlockChoice, kBlockClass<BlockInt8Weights>,
     PackBlockInt8},
    Integers<Int16Weights>("int16", 16, PackedType::kInt16),
    Floats<Float16>("fp16", "F16", PackedType::kFp16),
    Floats<BFloat16>("bf16", "BF16", PackedType::kBf16),
    Floats<float>("f32", "F32", PackedType::kF32),
    {"F8_E4M3", 8, 0, ClassOf<Fp8Weights>::StoredAs(PackedType::kFp8),
     PackFloats<Fp8Weights>, "F8_E4M3", ImportFp8},
    Blocks<Q4SymmetricCodec, Int4Weights>("Q4_0", 4),
    Blocks<Q4OffsetCodec, Int4Weights>("Q4_1", 4),
    Blocks<Q5SymmetricCodec>("Q5_0", 5),
    Blocks<Q5OffsetCodec>("Q5_1", 5),
    Blocks<Q8SymmetricCodec>("Q8_0", 8),
    Blocks<Q2KCodec>("Q2_K", 2),
    Blocks<Q3KCodec>("Q3_K", 3),
    Blocks<Q4KCodec, Int4Weights>("Q4_K", 4),
    Blocks<Q5KCodec>("Q5_K", 5),
    Blocks<Q6KCodec>("Q6_K", 6),
    Blocks<Iq4NlCodec>("IQ4_NL", 4),
    Blocks<Iq4XsCodec>("IQ4_XS", 4),
    Blocks<Mxfp4Codec>("MXFP4", 4),
    Blocks<Nvfp4Codec>("NVFP4", 4),
    Imported<Iq1SCodec>("IQ1_S", 1),
    Imported<Iq1MCodec>("IQ1_M", 1),
    Imported<Iq2XxsCodec>("IQ2_XXS", 2),
    Imported<Iq2XsCodec>("IQ2_XS", 2),
    Imported<Iq2SCodec>("IQ2_S", 2),
    Imported<Iq3XxsCodec>("IQ3_XXS", 3),
    Imported<Iq3SCodec>("IQ3_S", 3),
    Imported<Tq1Codec>("TQ1_0", 2),
    Imported<Tq2Codec>("TQ2_0", 2),
    Imported<Q1Codec>("Q1_0", 1),
    Imported<Q2SymmetricCodec>("Q2_0", 2),
};

absl::Status CheckBlockAndForm(const FormatRow& row,
                               const WeightFormat& format) {
  if (format.form < Int4Form::kSymmetric || format.form > Int4Form::kOffset) {
    return Invalid("there is no form ", static_cast<int>(format.form));
  }
  if (row.Has(FormatRow::kBlockChoice)) return absl::OkStatus();
  const bool whole_rows = row.Has(FormatRow::kWholeRows);
  if (format.block != 0 && !whole_rows) {
    return Invalid(row.name, " has no choice of block");
  }
  if (format.form == Int4Form::kSymmetric) return absl::OkStatus();
  return Invalid(row.name, whole_rows ? " with whole rows" : "",
                 " has no choice of form");
}

}  // namespace

const char* FormatNameAt(size_t index) {
  for (const FormatRow& row : kTable) {
    if (row.pack != nullptr && !row.Has(FormatRow::kWholeRows) &&
        index-- == 0) {
      return row.name;
    }
  }
  return nullptr;
}

absl::StatusOr<const FormatRow*> FindFormat(const WeightFormat& format) {
  for (const FormatRow& row : kTable) {
    if (absl::EqualsIgnoreCase(format.name, row.name) &&
        (!row.Has(FormatRow::kWholeRows) || format.block == kWholeRow)) {
      NARROWMM_RETURN_IF_ERROR(CheckBlockAndForm(row, format));
      return &row;
    }
  }
  return Invalid("there is no format ", Quoted(format.name),
                 "; the formats are ",
                 absl::StrJoin(WeightFormatNames(), ", "));
}

absl::Status CheckPackable(const FormatRow& row, const WeightFormat& format) {
  if (row.pack == nullptr) {
    return Invalid(row.name,
                   " can only be imported from a file that has it, such as one "
                   "that llama-quantize made");
  }
  if (format.form == Int4Form::kZeroPoint && !row.Has(FormatRow::kZeroPoint)) {
    return Invalid(row.name,
                   " in blocks with a zero point can only be imported");
  }
  return absl::OkStatus();
}

const FormatRow* FormatThatHolds(absl::string_view tensor_type) {
  for (const FormatRow& row : kTable) {
    if (row.tensor_type != nullptr && tensor_type == row.tensor_type) {
      return &row;
    }
  }
  return nullptr;
}

const FormatRow* FormatWithCodec(CodecFinder codec) {
  for (const FormatRow& row : kTable) {
    if (row.codec == codec) return &row;
  }
  return nullptr;
}

const FormatRow* FirstFormatOf(PackedType type) {
  for (const FormatRow& row : kTable) {
    if (row.weights.type == type) return &row;
  }
  return nullptr;
}

}  // namespace narrowmm::internal
