// A layer of a quantized Hugging Face checkpoint, which is several tensors.

#ifndef NARROWMM_FORMATS_QUANTIZED_LAYER_H_
#define NARROWMM_FORMATS_QUANTIZED_LAYER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/formats/tensor.h"

namespace narrowmm::internal {

// One way to quantize a layer, as its model's configuration states it.
struct Scheme {
  bool operator==(const Scheme& other) const {
    const auto fields = [](const Scheme& s) {
      return std::tie(s.is_float, s.bits, s.tile_rows, s.tile_cols,
                      s.needs_zero_points, s.needs_group_indices,
                      s.lowers_zero_points, s.has_int8_activations);
    };
    return fields(*this) == fields(other);
  }

  bool is_float = false;
  int bits = 8;
  // The weights that share a scale.
  int64_t tile_rows = 1;
  int64_t tile_cols = kWholeRow;
  bool needs_zero_points = false;
  bool needs_group_indices = false;
  // The first version of GPTQ stores each zero point less one.
  bool lowers_zero_points = false;
  // The model was calibrated for int8 activations with a scale for each token.
  bool has_int8_activations = false;
};

// How a tensor holds an N x K matrix of codes, or one of zero points.
enum class Packing : uint8_t {
  kBytes,        // N x K signed bytes.
  kRowWords,     // N x K/8 words, or K/4 for 8 bits. The low bits come first.
  kColumnWords,  // N/8 x K.
  kTransposedRowWords,     // K/8 x N.
  kTransposedColumnWords,  // K x N/8.
  kAwqWords,  // The same, with the even channels' codes before the odd ones'.
};

struct PackedMatrix {
  Tensor tensor;
  Packing packing;
};

// Weight (n, k) is (code - zero point) * scale, with those of its tile. If
// there are group indices, they say which column of tiles each k is in.
struct QuantizedLayer {
  // In the file.
  size_t Bytes() const {
    return codes.tensor.data.size() + scales.data.size() +
           (zero_points ? zero_points->tensor.data.size() : 0) +
           (group_indices ? group_indices->data.size() : 0);
  }

  // Why it cannot be imported. If it can, its shapes, types and sizes agree.
  absl::Status status;
  std::vector<std::string> names;  // Of its tensors in the file.
  Scheme scheme;
  int64_t rows = 0;
  int64_t cols = 0;
  PackedMatrix codes = {};
  Tensor scales;
  bool scales_are_transposed = false;
  std::optional<PackedMatrix> zero_points;
  std::optional<Tensor> group_indices;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_QUANTIZED_LAYER_H_
