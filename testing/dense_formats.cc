#include "narrowmm/testing/dense_formats.h"

#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/testing/gguf_blocks.h"

namespace narrowmm::test {
namespace {

using Values = MatrixView<const float>;

template <typename Pack>
DenseFormat FromFloats(const char* name, Pack pack) {
  return {
      name, 1, [pack](int64_t rows, int64_t cols, Random& random) {
        return DenseWeights::From(pack(random.Gaussians(rows, cols))).value();
      }};
}

DenseFormat Int4(const char* name, Int4Format format) {
  return FromFloats(name,
                    [=](Values w) { return Int4Weights::Quantize(w, format); });
}

}  // namespace

std::vector<DenseFormat> AllDenseFormats() {
  std::vector<DenseFormat> formats = {
      Int4("int4_b128", {128}),
      Int4("int4_row", {kWholeRow, Int4Form::kZeroPoint}),
      FromFloats("int8", [](Values w) { return Int8Weights::Quantize(w); }),
      FromFloats("int16", [](Values w) { return Int16Weights::Quantize(w); }),
      FromFloats("fp16", [](Values w) { return Fp16Weights::Pack(w); }),
      FromFloats("bf16", [](Values w) { return Bf16Weights::Pack(w); }),
      FromFloats("fp8", [](Values w) { return Fp8Weights::Pack(w); }),
      FromFloats("f32", [](Values w) { return F32Weights::Pack(w); })};
  for (const GgufKind& kind : AllGgufKinds()) {
    const auto make = [&kind](int64_t rows, int64_t cols, Random& random) {
      std::string data = RandomBlocks(kind, rows, cols, random);
      // Its scale is a bare exponent, and subnormal ones would be slow.
      if (kind.name == std::string("MXFP4")) {
        for (size_t i = 0; i < data.size(); i += kind.bytes) {
          data[i] = static_cast<char>(random.Int(118, 127));
        }
      }
      return DenseWeights::Import({"", kind.name, {rows, cols}, false, data})
          .value();
    };
    formats.push_back({kind.name, kind.values, make});
  }
  return formats;
}

}  // namespace narrowmm::test
