// A RandomEncoder in f64, a token at a time.

#ifndef NARROWMM_MODELS_ORACLE_H_
#define NARROWMM_MODELS_ORACLE_H_

#include <cstdint>
#include <string>
#include <valarray>
#include <vector>

#include "narrowmm/models/random_encoder.h"

namespace narrowmm::test {

using Doubles = std::valarray<double>;

Doubles Dense(const RandomEncoder& model, const std::string& name,
              const Doubles& x);

// Each token's last state. `types` is empty for all zeros.
std::vector<Doubles> LastStates(const RandomEncoder& model,
                                const std::vector<int32_t>& tokens,
                                const std::vector<int32_t>& types = {});

}  // namespace narrowmm::test

#endif  // NARROWMM_MODELS_ORACLE_H_
