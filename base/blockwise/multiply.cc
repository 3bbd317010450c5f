#include "narrowmm/base/blockwise/multiply.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <optional>

#include "narrowmm/base/dense.h"
#include "narrowmm/base/status.h"
#include "narrowmm/base/validate.h"

namespace narrowmm::internal {
namespace {

// A block that holds the whole row sets no limit.
int64_t EffectiveBlock(int64_t block, int64_t cols) {
  return block >= cols ? kWholeRow : block;
}

absl::StatusOr<int64_t> ChooseSegment(const BlockLayout& layout,
                                      int64_t block) {
  NARROWMM_RETURN_IF_ERROR(CountBlocks(layout.cols, block).status());
  const int64_t segment = std::gcd(EffectiveBlock(block, layout.cols),
                                   Least(layout.block, kLongestSegment));
  if (segment % kShortRun == 0) return segment;
  return Invalid("activations in blocks of ", block,
                 " cannot be multiplied: a ", "block must be a multiple of ",
                 kShortRun, " or the whole row");
}

// The codes of one row come first, then its scales, then its offsets.
struct Staging {
  static int64_t CodeBytes(int64_t cols) { return RoundUp(cols, kCacheLine); }
  static int64_t MostBlocks(int64_t cols) { return CeilDiv(cols, kShortRun); }
  static int64_t Bytes(int64_t cols) {
    return CodeBytes(cols) + 2 * MostBlocks(cols) * int64_t{sizeof(float)};
  }

  Staging(std::byte* memory, int64_t cols)
      : codes(reinterpret_cast<int8_t*>(memory)),
        scales(reinterpret_cast<float*>(memory + CodeBytes(cols))),
        offsets(scales + MostBlocks(cols)) {}

  int8_t* codes;
  float* scales;
  float* offsets;
};

// On short segments and few rows, moving sums out of the matrix unit and
// weights into it costs more than it saves.
BlockKernels ChooseUnit(const BlockKernels& kernels, int64_t rows,
                        int64_t segment) {
  constexpr int64_t kLeastAmxRows = 16;
  return kernels.amx != nullptr && rows >= kLeastAmxRows && segment >= kAmxRun
             ? *kernels.amx
             : kernels;
}

Tiling ChooseTiling(int64_t cols, int64_t segment, bool has_offsets,
                    const BlockKernels& kernels) {
  const int64_t row_bytes = RoundUp(cols, kernels.on_amx ? kAmxRun : kLongRun) +
                            CeilDiv(cols, segment) * int64_t{sizeof(Terms)};
  const int ones = has_offsets ? 1 : 0;
  return {kernels.tile_rows - ones, row_bytes, ones * row_bytes,
          Staging::Bytes(cols), kernels.on_amx};
}

CodeRow RowOfOnes(int64_t cols, const Staging& staging) {
  static constexpr float kOne = 1;
  std::memset(staging.codes, 1, cols);
  return {staging.codes, &kOne, nullptr, kWholeRow};
}

CodeRow QuantizedRow(const BlockSource& x, int64_t row,
                     const Staging& staging) {
  if (x.quantize == nullptr) {
    return {x.codes.row(row), x.scales.row(row),
            x.has_offsets ? x.offsets.row(row) : nullptr,
            EffectiveBlock(x.block, x.codes.cols())};
  }
  float* const offsets = x.has_offsets ? staging.offsets : nullptr;
  x.quantize(x.values.row(row), x.values.cols(), x.block, staging.codes,
             staging.scales, offsets);
  return {staging.codes, staging.scales, offsets,
          EffectiveBlock(x.block, x.values.cols())};
}

}  // namespace

absl::Status MultiplyBlockwise(const BlockSource& x,
                               const BlockWeights& weights, MatrixView<float> y,
                               const Epilogue& epilogue,
                               std::optional<ChannelRange> channels,
                               const BlockKernels& kernels, Context* context) {
  const Operand input =
      x.quantize != nullptr ? Operand("x", x.values) : Operand("x", x.codes);
  NARROWMM_ASSIGN_OR_RETURN(
      const Output output,
      CheckedOutput(input, weights.panels, y, epilogue, channels));
  if (x.quantize == nullptr) {
    NARROWMM_RETURN_IF_ERROR(CheckOperands(
        {"y", y}, {{"x's scales", x.scales}, {"x's offsets", x.offsets}}));
  }
  NARROWMM_ASSIGN_OR_RETURN(const int64_t segment,
                            ChooseSegment(weights.layout, x.block));

  const int64_t cols = input.cols;
  const int ones = x.has_offsets ? 1 : 0;
  const BlockArgs args = {weights.panels.view(), weights.layout, segment,
                          x.has_offsets, output};
  const BlockKernels unit = ChooseUnit(kernels, y.rows(), segment);
  return RunDense(
      {weights.panels, y.rows(), OutputCols(output, y),
       ChooseTiling(cols, segment, x.has_offsets, unit)},
      context,
      [&](Range rows, std::byte* packed, std::byte* memory) {
        const Staging staging(memory, cols);
        const int height = static_cast<int>(Size(rows)) + ones;
        for (int r = 0; r < height; ++r) {
          const CodeRow row =
              r < ones ? RowOfOnes(cols, staging)
                       : QuantizedRow(x, rows.begin + r - ones, staging);
          unit.pack_row(args, row, r, height, packed);
        }
      },
      [&](Tile tile) {
        tile.rows += ones;
        unit.multiply(args, tile);
      });
}

absl::Status MultiplyUnquantized(MatrixView<const float> x,
                                 const BlockWeights& weights,
                                 MatrixView<float> y, const Epilogue& epilogue,
                                 std::optional<ChannelRange> channels,
                                 const BlockKernels& kernels,
                                 Context* context) {
  BlockArgs args = {weights.panels.view(), weights.layout, 0, false, {}};
  NARROWMM_ASSIGN_OR_RETURN(args.output, CheckedOutput({"x", x}, weights.panels,
                                                       y, epilogue, channels));
  return RunDense(
      {weights.panels, y.rows(), OutputCols(args.output, y),
       FloatTiling(kTallTileRows, x.cols())},
      context,
      [&](Range rows, std::byte* packed, std::byte* /*staging*/) {
        kernels.pack_floats(x.row(rows.begin), x.empty() ? 0 : x.stride(),
                            Size(rows), x.cols(), packed);
      },
      [&](const Tile& tile) { kernels.multiply_floats(args, tile); });
}

absl::StatusOr<size_t> BlockwiseScratchBytes(const BlockWeights& weights,
                                             int64_t rows,
                                             const BlockKernels& kernels,
                                             const Context* context) {
  const int64_t cols = weights.panels.cols();
  // Offsets and short segments make for the largest tiles of codes.
  const auto for_codes = [&](int64_t segment) {
    return ChooseTiling(cols, segment, true,
                        ChooseUnit(kernels, rows, segment));
  };
  return DenseScratchBytes(weights.panels, rows,
                           {for_codes(kShortRun), for_codes(kAmxRun),
                            FloatTiling(kTallTileRows, cols)},
                           context);
}

}  // namespace narrowmm::internal
