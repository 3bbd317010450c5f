// The types that a GGUF tensor can have.

#ifndef NARROWMM_FORMATS_GGUF_TYPES_H_
#define NARROWMM_FORMATS_GGUF_TYPES_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace narrowmm::internal {

// How many values a block has, and how many bytes; zeros for a type that cannot
// be imported.
struct GgufBlock {
  int values;
  int bytes;
};

struct GgufType {
  uint32_t id;
  const char* name;
  GgufBlock block = {};
};

inline constexpr GgufType kGgufTypes[] = {
    {0, "F32", {1, 4}},
    {1, "F16", {1, 2}},
    {2, "Q4_0", {32, 18}},
    {3, "Q4_1", {32, 20}},
    {6, "Q5_0", {32, 22}},
    {7, "Q5_1", {32, 24}},
    {8, "Q8_0", {32, 34}},
    {9, "Q8_1"},
    {10, "Q2_K"},
    {11, "Q3_K"},
    {12, "Q4_K", {256, 144}},
    {13, "Q5_K", {256, 176}},
    {14, "Q6_K", {256, 210}},
    {15, "Q8_K"},
    {16, "IQ2_XXS"},
    {17, "IQ2_XS"},
    {18, "IQ3_XXS"},
    {19, "IQ1_S"},
    {20, "IQ4_NL"},
    {21, "IQ3_S"},
    {22, "IQ2_S"},
    {23, "IQ4_XS"},
    {24, "I8"},
    {25, "I16"},
    {26, "I32"},
    {27, "I64"},
    {28, "F64", {1, 8}},
    {29, "IQ1_M"},
    {30, "BF16", {1, 2}},
    {34, "TQ1_0"},
    {35, "TQ2_0"},
    {39, "MXFP4"},
    {40, "NVFP4"},
    {41, "Q1_0"},
};

inline GgufBlock GgufBlockOf(absl::string_view type) {
  for (const GgufType& known : kGgufTypes) {
    if (type == known.name) return known.block;
  }
  return {};
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_GGUF_TYPES_H_
