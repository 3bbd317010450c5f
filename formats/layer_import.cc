#include "narrowmm/formats/layer_import.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/internal/dense/source_weights.h"
#include "narrowmm/internal/runtime/float_mode.h"

namespace narrowmm::internal {
namespace {

// Reads the rows of a PackedMatrix as unsigned codes.
class CodeReader {
 public:
  // Each word first gets `added`.
  CodeReader(const PackedMatrix& matrix, int64_t rows, int64_t cols, int bits,
             uint32_t added = 0)
      : data_(matrix.tensor.data.data()),
        packing_(matrix.packing),
        cols_(cols),
        bits_(bits),
        in_word_(32 / bits),
        added_(added),
        is_along_rows_(packing_ == Packing::kRowWords ||
                       packing_ == Packing::kTransposedRowWords),
        lines_(is_along_rows_ ? rows : CeilDiv(rows, in_word_)),
        words_(is_along_rows_ ? CeilDiv(cols, in_word_) : cols) {}

  // Words that run along K are written whole, even past the row's end.
  void Read(int64_t row, uint8_t* to) {
    if (packing_ == Packing::kBytes) {
      const char* const from = data_ + row * cols_;
      const int centre = 1 << (bits_ - 1);
      std::transform(from, from + cols_, to,
                     [=](char code) { return code + centre; });
    } else if (!is_along_rows_) {
      const int64_t place = row % in_word_;
      const int64_t shift =
          bits_ *
          (packing_ == Packing::kAwqWords ? place / 2 + place % 2 * 4 : place);
      const uint32_t mask = (1 << bits_) - 1;
      const uint32_t* const words = Line(row / in_word_);
      std::transform(words, words + words_, to,
                     [=](uint32_t word) { return word >> shift & mask; });
    } else {
      const auto* const bytes = reinterpret_cast<const uint8_t*>(Line(row));
      const int64_t count = 4 * words_;
      if (bits_ == 8) std::copy_n(bytes, count, to);
      for (int64_t i = 0; i < (bits_ == 4 ? count : 0); ++i) {
        to[2 * i] = bytes[i] & 15;
        to[2 * i + 1] = bytes[i] >> 4;
      }
    }
  }

 private:
  // Where the file's words are transposed, these share a cache line.
  static constexpr int64_t kHeldLines = 16;

  // The words along K that hold one row, or several.
  const uint32_t* Line(int64_t line) {
    const int64_t first = line / kHeldLines * kHeldLines;
    // The extra words keep the lines out of each other's cache sets.
    const int64_t stride = words_ + 16;
    if (first != first_held_) {
      first_held_ = first;
      const int64_t count = Least(kHeldLines, lines_ - first);
      held_.resize(count * stride);
      const bool is_transposed =
          packing_ != Packing::kRowWords && packing_ != Packing::kColumnWords;
      const int64_t word_step = is_transposed ? lines_ : 1;
      const int64_t line_step = is_transposed ? 1 : words_;
      for (int64_t w = 0; w < words_; ++w) {
        for (int64_t i = 0; i < count; ++i) {
          const int64_t index = w * word_step + (first + i) * line_step;
          held_[i * stride + w] =
              LoadUnaligned<uint32_t>(data_ + 4 * index) + added_;
        }
      }
    }
    return &held_[(line - first) * stride];
  }

  const char* data_;
  Packing packing_;
  int64_t cols_;
  int bits_;
  int64_t in_word_;
  uint32_t added_;
  bool is_along_rows_;
  int64_t lines_;
  int64_t words_;  // In a line.
  std::vector<uint32_t> held_;
  int64_t first_held_ = -1;
};

// A layer's scales and zero points, a row of tiles after another.
struct Tiles {
  int64_t rows;
  int64_t cols;
  std::vector<float> scales;
  std::vector<uint8_t> zero_points;  // Empty if all are the middle code.
};

absl::StatusOr<std::vector<float>> ScalesOf(const QuantizedLayer& layer,
                                            int64_t rows, int64_t cols) {
  std::vector<float> stored(rows * cols);
  NARROWMM_RETURN_IF_ERROR(ToFloats(
      layer.scales, {stored.data(), layer.scales.rows(), layer.scales.cols()}));
  for (const float scale : stored) {
    if (std::isfinite(scale)) continue;
    return Invalid(Quoted(layer.scales.name), " has the value ", scale);
  }
  if (!layer.scales_are_transposed) return stored;
  std::vector<float> scales(stored.size());
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < cols; ++c) {
      scales[r * cols + c] = stored[c * rows + r];
    }
  }
  return scales;
}

absl::StatusOr<Tiles> TilesOf(const QuantizedLayer& layer) {
  const Scheme& scheme = layer.scheme;
  Tiles tiles = {CeilDiv(layer.rows, scheme.tile_rows),
                 CeilDiv(layer.cols, scheme.tile_cols),
                 {},
                 {}};
  NARROWMM_ASSIGN_OR_RETURN(tiles.scales,
                            ScalesOf(layer, tiles.rows, tiles.cols));
  if (!layer.zero_points.has_value()) return tiles;
  // The writer subtracts from whole words, so a zero point of 0 borrows from
  // its neighbour.
  const uint32_t ones = scheme.bits == 4 ? 0x11111111 : 0x01010101;
  CodeReader reader(*layer.zero_points, tiles.rows, tiles.cols, scheme.bits,
                    scheme.lowers_zero_points ? ones : 0);
  std::vector<uint8_t>& zeros = tiles.zero_points;
  zeros.resize(tiles.scales.size());
  for (int64_t r = 0; r < tiles.rows; ++r) {
    reader.Read(r, &zeros[r * tiles.cols]);
  }
  if (std::all_of(zeros.begin(), zeros.end(), [&](uint8_t zero) {
        return zero == 1 << (scheme.bits - 1);
      })) {
    zeros.clear();
  }
  return tiles;
}

// The columns, group after group. It is empty if they lie that way already.
absl::StatusOr<std::vector<uint32_t>> OrderOf(const QuantizedLayer& layer) {
  std::vector<uint32_t> order;
  if (!layer.group_indices.has_value()) return order;
  const Tensor& indices = *layer.group_indices;
  if (layer.cols > UINT32_MAX) {
    return Invalid(Quoted(indices.name), " has more than 2^32 columns");
  }
  const auto group_of = [&](size_t k) {
    return LoadUnaligned<int32_t>(&indices.data[4 * k]);
  };
  order.resize(layer.cols);
  std::iota(order.begin(), order.end(), 0);
  // compressed-tensors saves this for a layer that it never reordered.
  if (!layer.scheme.needs_group_indices &&
      std::all_of(order.begin(), order.end(),
                  [&](uint32_t k) { return group_of(k) == -1; })) {
    return std::vector<uint32_t>();
  }
  std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) {
    return group_of(a) < group_of(b);
  });
  const int64_t size = Least(layer.scheme.tile_cols, layer.cols);
  for (int64_t k = 0; k < layer.cols; ++k) {
    if (group_of(order[k]) == k / size) continue;
    return Invalid(Quoted(indices.name),
                   " does not divide the columns into groups of ", size);
  }
  if (std::is_sorted(order.begin(), order.end())) order.clear();
  return order;
}

// A power of two that brings all the scales into fp16 exactly, as one mostly
// does for bf16. It is 1 if they fit already.
std::optional<float> CommonScale(const std::vector<float>& scales) {
  const auto fit_under = [&](float common) {
    Float16 half = {};
    return std::all_of(scales.begin(), scales.end(), [&](float scale) {
      return NarrowExactly(scale / common, half) &&
             ToFloat(half) * common == scale;
    });
  };
  if (fit_under(1)) return 1.0f;
  float largest = 0;
  for (const float scale : scales) largest = std::max(largest, std::abs(scale));
  const float common =
      std::ldexp(1.0f, std::max(std::ilogb(largest) - 15, -100));
  return fit_under(common) ? std::optional(common) : std::nullopt;
}

// Activations are quantized in the weights' blocks, so a scale that is for more
// than 128 columns is repeated. That costs less than 5% unless it is an f32.
int64_t BlockFor(const Scheme& scheme, const Tiles& tiles,
                 bool has_f32_scales) {
  const int64_t group = tiles.cols == 1 ? kWholeRow : scheme.tile_cols;
  return std::gcd<int64_t>(group,
                           has_f32_scales && scheme.bits == 4 ? 256 : 128);
}

absl::StatusOr<DenseWeights> ImportBlocks(const QuantizedLayer& layer,
                                          const Tiles& tiles,
                                          const std::vector<uint32_t>& order) {
  const Scheme& scheme = layer.scheme;
  const std::optional<float> found = CommonScale(tiles.scales);
  const float common = found.value_or(1);
  const int64_t block = BlockFor(scheme, tiles, !found.has_value());
  const BlockFormat format = {
      scheme.bits,
      tiles.zero_points.empty() ? BlockForm::kCentred : BlockForm::kZeroPoint,
      block,
      /*is_checkpoint=*/true,
      order,
      common};
  // FromRows takes 8-bit codes and their zero points as signed.
  const uint8_t middle = scheme.bits == 8 ? 128 : 0;
  CodeReader reader(layer.codes, layer.rows, layer.cols, scheme.bits);
  std::vector<uint8_t> stored(RoundUp(layer.cols, 8));
  std::vector<int64_t> tile_of(CeilDiv(layer.cols, block));
  for (size_t b = 0; b < tile_of.size(); ++b) {
    tile_of[b] = static_cast<int64_t>(b) * block / scheme.tile_cols;
  }
  absl::StatusOr<BlockWeights> weights = BlockWeights::FromRows(
      layer.rows, layer.cols, format,
      [&](int64_t row, absl::Span<uint8_t> codes, absl::Span<float> scales,
          absl::Span<float> zero_points) {
        reader.Read(row, stored.data());
        const auto signed_code = [=](uint8_t code) { return code ^ middle; };
        const uint8_t* const from = stored.data();
        if (order.empty()) {
          std::transform(from, from + codes.size(), codes.begin(), signed_code);
        } else {
          std::transform(order.begin(), order.end(), codes.begin(),
                         [=](uint32_t k) { return signed_code(from[k]); });
        }
        const int64_t first = row / scheme.tile_rows * tiles.cols;
        for (size_t b = 0; b < scales.size(); ++b) {
          scales[b] = tiles.scales[first + tile_of[b]] / common;
          if (zero_points.empty()) continue;
          zero_points[b] = static_cast<float>(
              tiles.zero_points[first + tile_of[b]] - middle);
        }
      });
  return scheme.bits == 4
             ? DenseWeights::From(Access::Wrap<Int4Weights>(std::move(weights)))
             : DenseWeights::From(
                   Access::Wrap<BlockInt8Weights>(std::move(weights)));
}

template <typename Byte>
MatrixView<const Byte> BytesOf(const QuantizedLayer& layer) {
  return {reinterpret_cast<const Byte*>(layer.codes.tensor.data.data()),
          layer.rows, layer.cols};
}

absl::StatusOr<DenseWeights> ImportWholeRows(const QuantizedLayer& layer,
                                             const Tiles& tiles) {
  std::vector<int8_t> zero_points(tiles.zero_points.size());
  std::transform(tiles.zero_points.begin(), tiles.zero_points.end(),
                 zero_points.begin(), [](uint8_t zero) { return zero - 128; });
  return DenseWeights::From(Int8Weights::FromCodesWith(
      BytesOf<int8_t>(layer), tiles.scales, zero_points));
}

absl::StatusOr<DenseWeights> ImportOrThrow(const QuantizedLayer& layer,
                                           const ImportOptions& options,
                                           Context* context) {
  const FloatMode mode;
  const Scheme& scheme = layer.scheme;
  if (layer.rows == 0 || layer.cols == 0) return Invalid("it has no weights");
  NARROWMM_ASSIGN_OR_RETURN(const Tiles tiles, TilesOf(layer));
  NARROWMM_ASSIGN_OR_RETURN(const std::vector<uint32_t> order, OrderOf(layer));
  if (scheme.is_float) {
    if (!tiles.zero_points.empty() || !order.empty()) {
      return Invalid(
          "8-bit floats with zero points or reordered groups are not "
          "supported");
    }
    return DenseWeights::From(
        Fp8Weights::FromCodes(BytesOf<uint8_t>(layer),
                              {{tiles.scales.data(), tiles.rows, tiles.cols},
                               scheme.tile_rows,
                               scheme.tile_cols},
                              context));
  }
  const bool has_row_scales =
      tiles.cols == 1 && (scheme.tile_rows == 1 || tiles.rows == 1);
  if (scheme.has_int8_activations && has_row_scales && scheme.bits == 8 &&
      layer.codes.packing == Packing::kBytes && !options.f32_activations) {
    return ImportWholeRows(layer, tiles);
  }
  return ImportBlocks(layer, tiles, order);
}

}  // namespace

absl::StatusOr<DenseWeights> ImportLayer(const QuantizedLayer& layer,
                                         const ImportOptions& options,
                                         Context* context) {
  return CatchOutOfMemory(
      [&] { return ImportOrThrow(layer, options, context); });
}

}  // namespace narrowmm::internal
