// The arithmetic of docs/numerics.md for blockwise weights, a value at a time.

#ifndef NARROWMM_TESTING_BLOCK_ORACLE_H_
#define NARROWMM_TESTING_BLOCK_ORACLE_H_

#include <cstdint>

#include "narrowmm/base/matrix.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/testing/guarded.h"

namespace narrowmm::test {

// Weights as whole numbers, with a scale and perhaps a shift for each block.
struct BlockValues {
  enum class Shift { kNone, kZeroPoint, kOffset };

  Matrix<int32_t> codes;  // Less their centre.
  Matrix<float> scales;
  Matrix<float> shifts;
  int64_t block;
  Shift shift;
  int64_t longest_segment = 512;
};

Matrix<float> Decoded(const BlockValues& weights);

// x * W^T, to the bit.
Matrix<float> BlockProduct(const QuantizedActivations& x,
                           const BlockValues& weights);
// The same for f32 activations, before the epilogue. K is a multiple of 4.
Matrix<float> ChainProduct(const Matrix<float>& x,
                           const Matrix<float>& weights);

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_BLOCK_ORACLE_H_
