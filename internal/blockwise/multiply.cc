#include "narrowmm/internal/blockwise/multiply.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/dense/driver.h"
#include "narrowmm/internal/dense/float_rows.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/internal/simd/amx.h"
#include "narrowmm/quantize/kernel.h"

namespace narrowmm::internal {

namespace {

// Activations: `values`, or else `codes`, `scales` and `offsets`.
struct BlockSource {
  int64_t block = 0;
  bool has_offsets = false;
  bool is_quantized = false;

  FloatView values;

  MatrixView<const int8_t> codes;
  MatrixView<const float> scales;
  MatrixView<const float> offsets;

  // MultiplyCodes sets these two.
  const QuantizeKernels* quantize = nullptr;
  const uint32_t* order = nullptr;  // The weights'.
};

// A block that holds the whole row sets no limit.
int64_t EffectiveBlock(int64_t block, int64_t cols) {
  return block >= cols ? kWholeRow : block;
}

absl::StatusOr<int64_t> ChooseSegment(const BlockLayout& layout, int64_t cols,
                                      int64_t block) {
  NARROWMM_RETURN_IF_ERROR(CountBlocks(cols, block).status());
  const int64_t longest = layout.code_bits == 4 ? kLongestSegment : kLongRun;
  const int64_t segment =
      std::gcd(EffectiveBlock(block, cols), Least(layout.block, longest));
  if (segment % kShortRun == 0) return segment;
  return Invalid("activations in blocks of ", block,
                 " cannot be multiplied: a ", "block must be a multiple of ",
                 kShortRun, " or the whole row");
}

// The codes of one row, or of several short ones, come first, then their
// scales, their offsets, those rows as f32, and a row of x if it must be
// reordered.
struct Staging {
  static constexpr int64_t kLeastCodes = 2048;
  static int64_t CodeBytes(int64_t cols) {
    return RoundUp(Most(cols, kLeastCodes), kCacheLine);
  }
  static int64_t MostBlocks(int64_t cols) {
    return CodeBytes(cols) / kShortRun;
  }
  static int64_t Bytes(int64_t cols) {
    return CodeBytes(cols) +
           (2 * MostBlocks(cols) + CodeBytes(cols)) * int64_t{sizeof(float)};
  }

  Staging(std::byte* memory, int64_t cols)
      : codes(reinterpret_cast<int8_t*>(memory)),
        scales(reinterpret_cast<float*>(memory + CodeBytes(cols))),
        offsets(scales + MostBlocks(cols)),
        widened(offsets + MostBlocks(cols)),
        reordered(widened + CodeBytes(cols)) {}

  int8_t* codes;
  float* scales;
  float* offsets;
  float* widened;
  float* reordered;
};

// The staging for that many reordered rows, or none.
int64_t ReorderedBytes(const BlockWeights& weights, int64_t rows) {
  return weights.order() == nullptr
             ? 0
             : rows * weights.panels.cols() * int64_t{sizeof(float)};
}

void Reorder(const float* row, const uint32_t* order, int64_t cols, float* to) {
  for (int64_t k = 0; k < cols; ++k) to[k] = row[order[k]];
}

// The blocks of a quantized x hold other columns than those of the weights, so
// it must go back to f32.
void ReorderCodes(const BlockSource& x, int64_t row, int64_t cols, float* to) {
  for (int64_t k = 0; k < cols; ++k) {
    const int64_t col = x.order[k];
    to[k] =
        x.scales(row, col / x.block) * static_cast<float>(x.codes(row, col));
    if (x.has_offsets) to[k] += x.offsets(row, col / x.block);
  }
}

// `count` values from the start of that row on, in the weights' order.
const float* ValuesOf(const BlockSource& x, int64_t row, int64_t count,
                      const Staging& staging) {
  if (x.is_quantized) {
    ReorderCodes(x, row, count, staging.reordered);
    return staging.reordered;
  }
  const float* const values =
      FloatsOf(*x.quantize, x.values, row, count, staging.widened);
  if (x.order == nullptr) return values;
  Reorder(values, x.order, count, staging.reordered);
  return staging.reordered;
}

// All that can multiply some weights on one instruction set.
struct Candidates {
  // On short segments and few rows, moving sums out of the matrix unit and
  // weights into it costs more than it saves.
  const CodeKernels& Choose(int64_t rows, int64_t segment,
                            bool has_offsets) const {
    if (amx_for_long_segments != nullptr && segment >= kAmxRun && rows >= 16) {
      return *amx_for_long_segments;
    }
    if (amx != nullptr && segment == kLongRun && rows >= 32 && !has_offsets) {
      return amx->codes;
    }
    const CodeKernels* const direct =
        codec->choose_direct(rows, segment, has_offsets);
    return direct != nullptr
               ? *direct
               : shared->choose_macro_kernel(codec->largest_code, segment);
  }

  const SharedBlockKernels* shared;
  const CodecKernels* codec;
  // Either may be null.
  const AmxBlockKernels* amx;
  const CodeKernels* amx_for_long_segments;
};

// For sizing scratch, which runs nothing.
absl::StatusOr<Candidates> CandidatesFor(const BlockUnits& units,
                                         const BlockWeights& weights,
                                         const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const Isa isa, ChooseIsa(context));
  return Candidates{FindTable<SharedBlockKernels>(isa).kernels,
                    &weights.Kernels(units.plain, isa),
                    FindTable<AmxBlockKernels>(isa).kernels,
                    units.amx_for_long_segments};
}

// The narrower the codes, the more of them a cache line has.
int EffortOf(const BlockLayout& layout) {
  return IsStaged(layout) ? 8 : static_cast<int>(Most(4 / layout.code_bits, 1));
}

Tiling ChooseTiling(const CodeKernels& kernels, const BlockWeights& weights,
                    int64_t segment, bool has_offsets) {
  const int64_t cols = weights.panels.cols();
  const int run = kernels.on_amx && segment >= kAmxRun ? kAmxRun : kLongRun;
  const int64_t row_bytes =
      PackedRowBytes(RoundUp(cols, run), kernels.digits, segment);
  const int ones = has_offsets ? 1 : 0;
  const int mr = kernels.mr - ones;
  return {kernels.micro_panels * mr,
          mr,
          row_bytes,
          ones * row_bytes,
          Staging::Bytes(cols) + ReorderedBytes(weights, 1),
          kernels.on_amx,
          EffortOf(weights.layout)};
}

Tiling ChooseFloatTiling(const SharedBlockKernels& kernels,
                         const BlockWeights& weights) {
  Tiling tiling =
      FloatTiling(kFloatTileRows, weights.panels.cols(), kernels.float_mr);
  tiling.staging_bytes = ReorderedBytes(weights, tiling.mr + 1);
  return tiling;
}

// Calls use(row) with each of `rows` as codes, in order.
template <typename Use>
void ForEachCodeRow(const BlockSource& x, Range rows, const Staging& staging,
                    Use use) {
  if (x.is_quantized && x.order == nullptr) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      use({x.codes.row(r), x.scales.row(r),
           x.has_offsets ? x.offsets.row(r) : nullptr,
           EffectiveBlock(x.block, x.codes.cols())});
    }
    return;
  }
  const int64_t cols = x.is_quantized ? x.codes.cols() : x.values.cols();
  // Short rows of whole blocks are quantized as one, since a few blocks take as
  // long as a vector of them.
  const bool joins = Size(rows) > 1 && cols > 0 && x.order == nullptr &&
                     cols < Staging::kLeastCodes && x.values.stride() == cols &&
                     cols % x.block == 0;
  const int64_t at_once = joins ? Staging::kLeastCodes / cols : 1;
  const int64_t blocks = joins ? cols / x.block : 0;
  for (int64_t first = rows.begin; first < rows.end; first += at_once) {
    const int64_t count = Least(at_once, rows.end - first);
    x.quantize->quantize_blocks(ValuesOf(x, first, count * cols, staging),
                                count * cols, x.block, staging.codes,
                                staging.scales,
                                x.has_offsets ? staging.offsets : nullptr);
    for (int64_t r = 0; r < count; ++r) {
      use({staging.codes + r * cols, staging.scales + r * blocks,
           x.has_offsets ? staging.offsets + r * blocks : nullptr,
           EffectiveBlock(x.block, cols)});
    }
  }
}

void PackCodes(const CodeKernels& kernels, const BlockArgs& args,
               const BlockSource& x, Range rows, const Staging& staging,
               std::byte* micro_panel) {
  const int height = static_cast<int>(Size(rows)) + (x.has_offsets ? 1 : 0);
  int packed = 0;
  const auto pack = [&](const CodeRow& row) {
    kernels.pack_row(args, row, packed++, height, micro_panel);
  };
  if (x.has_offsets) {
    const float one = 1;
    std::memset(staging.codes, 1, args.cols);
    pack({staging.codes, &one, nullptr, kWholeRow});
  }
  ForEachCodeRow(x, rows, staging, pack);
}

absl::Status MultiplyCodes(Call& call, const BlockUnits& units, BlockSource x,
                           const BlockWeights& weights, OutputView y,
                           const BlockOptions& options) {
  NARROWMM_ASSIGN_OR_RETURN(x.quantize, call.Choose<QuantizeKernels>());
  x.order = weights.order();
  NARROWMM_ASSIGN_OR_RETURN(const auto* shared,
                            call.Choose<SharedBlockKernels>());
  NARROWMM_ASSIGN_OR_RETURN(const auto* amx, call.Choose<AmxBlockKernels>());
  const Candidates candidates = {shared,
                                 &weights.Kernels(units.plain, shared->isa),
                                 amx, units.amx_for_long_segments};
  const Operand input =
      x.is_quantized ? Operand("x", x.codes) : Operand("x", x.values);
  NARROWMM_ASSIGN_OR_RETURN(const Output output,
                            CheckedOutput(call, input, weights.panels, y,
                                          options.epilogue, options.channels));
  const int64_t cols = input.cols;
  NARROWMM_ASSIGN_OR_RETURN(const int64_t segment,
                            ChooseSegment(weights.layout, cols, x.block));

  const BlockArgs args = {weights.panels.view(),
                          weights.layout,
                          cols,
                          segment,
                          x.has_offsets,
                          output,
                          candidates.codec->expand};
  const CodeKernels& kernels =
      candidates.Choose(y.rows(), segment, x.has_offsets);
  return RunDense(
      call,
      {weights.panels, y.rows(), OutputCols(output, y),
       ChooseTiling(kernels, weights, segment, x.has_offsets)},
      output,
      [&](Range rows, std::byte* micro_panel, std::byte* staging) {
        PackCodes(kernels, args, x, rows, Staging(staging, cols), micro_panel);
      },
      [&](const Tile& tile) { kernels.multiply(args, tile); });
}

absl::Status MultiplyFloats(Call& call, CodecFinder plain, FloatView x,
                            const BlockWeights& weights, OutputView y,
                            const BlockOptions& options) {
  NARROWMM_ASSIGN_OR_RETURN(const auto* shared,
                            call.Choose<SharedBlockKernels>());
  NARROWMM_ASSIGN_OR_RETURN(const auto* quantize,
                            call.Choose<QuantizeKernels>());
  BlockArgs args = {
      weights.panels.view(), weights.layout, x.cols(), 0, false, {}};
  NARROWMM_ASSIGN_OR_RETURN(args.output,
                            CheckedOutput(call, {"x", x}, weights.panels, y,
                                          options.epilogue, options.channels));
  const CodecKernels& codec = weights.Kernels(plain, shared->isa);
  return RunDense(
      call,
      {weights.panels, y.rows(), OutputCols(args.output, y),
       ChooseFloatTiling(*shared, weights)},
      args.output,
      [&](Range rows, std::byte* packed, std::byte* staging) {
        const uint32_t* const order = weights.order();
        if (order == nullptr) {
          return shared->pack_floats(RowsOf(x, rows), packed);
        }
        const int64_t cols = x.cols();
        auto* const widened = reinterpret_cast<float*>(staging);
        const MatrixView<float> to(widened + cols, Size(rows), cols);
        for (int64_t r = 0; r < to.rows(); ++r) {
          Reorder(FloatsOf(*quantize, x, rows.begin + r, cols, widened), order,
                  cols, to.row(r));
        }
        shared->pack_floats(RowsOf(to, {0, to.rows()}), packed);
      },
      [&](const Tile& tile) {
        if (tile.rows == 1 && codec.multiply_float_row != nullptr &&
            codec.multiply_float_row(args, tile)) {
          return;
        }
        shared->multiply_floats(args, tile, codec.unpack);
      });
}

bool LeavesFloats(const BlockWeights& weights, const BlockOptions& options) {
  return options.f32_activations ||
         (weights.panels.modifiers().f32_activations &&
          !options.activations.has_value());
}

// How an f32 x is quantized, unless it is left as it is.
absl::StatusOr<ActivationFormat> ChooseFormat(const BlockWeights& weights,
                                              const BlockOptions& options) {
  if (options.f32_activations && options.activations.has_value()) {
    return Invalid(
        "options.activations and options.f32_activations are both set");
  }
  return options.activations.value_or(ActivationFormat{weights.layout.block});
}

}  // namespace

absl::Status MultiplyBlockwise(Call& call, const BlockUnits& units, FloatView x,
                               const BlockWeights& weights, OutputView y,
                               const BlockOptions& options) {
  NARROWMM_ASSIGN_OR_RETURN(const ActivationFormat format,
                            ChooseFormat(weights, options));
  if (LeavesFloats(weights, options)) {
    return MultiplyFloats(call, units.plain, x, weights, y, options);
  }
  BlockSource source;
  source.block = format.block;
  source.has_offsets = format.has_offsets;
  source.values = x;
  return MultiplyCodes(call, units, source, weights, y, options);
}

absl::Status MultiplyBlockwise(Call& call, const BlockUnits& units,
                               const QuantizedActivations& x,
                               const BlockWeights& weights, OutputView y,
                               const BlockOptions& options) {
  const Operand scales("x's scales", x.scales());
  const Operand offsets("x's offsets", x.offsets());
  NARROWMM_RETURN_IF_ERROR(CheckOperands({"y", y}, {scales, offsets}));
  NARROWMM_RETURN_IF_ERROR(call.CheckScratch({scales, offsets}));
  BlockSource source;
  source.block = x.format().block;
  source.has_offsets = x.format().has_offsets;
  source.is_quantized = true;
  source.codes = x.codes();
  source.scales = x.scales();
  source.offsets = x.offsets();
  return MultiplyCodes(call, units, source, weights, y, options);
}

absl::StatusOr<size_t> BlockwiseScratchBytes(const BlockUnits& units,
                                             const BlockWeights& weights,
                                             int64_t rows,
                                             const Context* context) {
  const int64_t cols = weights.panels.cols();
  NARROWMM_RETURN_IF_ERROR(CheckSizes("x", rows, cols));
  NARROWMM_ASSIGN_OR_RETURN(const Candidates candidates,
                            CandidatesFor(units, weights, context));
  // Offsets and short segments make for the largest tiles of codes. Fewer rows
  // may take another kernel, as may longer segments.
  const auto for_codes = [&](int64_t chosen_for, int64_t segment,
                             bool has_offsets) {
    return ChooseTiling(candidates.Choose(chosen_for, segment, has_offsets),
                        weights, segment, has_offsets);
  };
  return DenseScratchBytes(
      weights.panels, rows,
      {for_codes(1, kShortRun, true), for_codes(1, kShortRun, false),
       for_codes(rows, kShortRun, true), for_codes(rows, kLongRun, false),
       for_codes(rows, weights.layout.code_bits == 4 ? kAmxRun : kLongRun,
                 true),
       ChooseFloatTiling(*candidates.shared, weights)},
      context);
}

absl::StatusOr<size_t> BlockwiseScratchBytes(const BlockUnits& units,
                                             const BlockWeights& weights,
                                             int64_t rows,
                                             const BlockOptions& options,
                                             const Context* context) {
  const int64_t cols = weights.panels.cols();
  NARROWMM_ASSIGN_OR_RETURN(const ActivationFormat format,
                            ChooseFormat(weights, options));
  NARROWMM_ASSIGN_OR_RETURN(const int64_t segment,
                            ChooseSegment(weights.layout, cols, format.block));
  NARROWMM_ASSIGN_OR_RETURN(const Candidates candidates,
                            CandidatesFor(units, weights, context));
  const bool has_offsets = format.has_offsets;
  return DenseScratchBytes(
      weights.panels, rows, options.channels,
      LeavesFloats(weights, options)
          ? ChooseFloatTiling(*candidates.shared, weights)
          : ChooseTiling(candidates.Choose(rows, segment, has_offsets), weights,
                         segment, has_offsets),
      context);
}

}  // namespace narrowmm::internal
