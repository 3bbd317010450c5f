// Random weights of every dense format.

#ifndef NARROWMM_TESTING_DENSE_FORMATS_H_
#define NARROWMM_TESTING_DENSE_FORMATS_H_

#include <cstdint>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::test {

struct DenseFormat {
  std::string name;
  int64_t cols_step;  // K is a multiple of it.
  std::function<DenseWeights(int64_t rows, int64_t cols, Random&)> make;
};

std::vector<DenseFormat> AllDenseFormats();

inline void PrintTo(const DenseFormat& format, std::ostream* out) {
  *out << format.name;
}

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_DENSE_FORMATS_H_
