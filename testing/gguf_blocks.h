// Random tensors of each quantized GGUF type, and their values by the formats'
// definitions, an element at a time.

#ifndef NARROWMM_TESTING_GGUF_BLOCKS_H_
#define NARROWMM_TESTING_GGUF_BLOCKS_H_

#include <cstdint>
#include <ostream>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/testing/block_oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::test {

struct GgufKind {
  // What one element's block says of it.
  struct Element {
    int code;  // Less its centre.
    float scale;
    float offset = 0;
  };

  const char* name;
  int values;  // In one of the file's blocks.
  int bytes;
  int block;  // The values under one scale.
  bool has_offsets;
  int halves_at;  // Its fp16 parameters.
  int halves;
  Element (*decode)(const uint8_t* block, int i);
};

absl::Span<const GgufKind> AllGgufKinds();

// Any bytes, but for scales that would overflow a product.
std::string RandomBlocks(const GgufKind& kind, int64_t rows, int64_t cols,
                         Random& random);

BlockValues ValuesOf(const GgufKind& kind, absl::string_view data, int64_t rows,
                     int64_t cols);

inline void PrintTo(const GgufKind& kind, std::ostream* out) {
  *out << kind.name;
}

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_GGUF_BLOCKS_H_
