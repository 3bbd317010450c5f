// The formats that dense weights can be packed in, by name.

#ifndef NARROWMM_FORMATS_WEIGHT_FORMAT_H_
#define NARROWMM_FORMATS_WEIGHT_FORMAT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/gemm_int/gemm_int.h"
#include "narrowmm/int4_block/int4_block.h"

namespace narrowmm {

struct WeightFormat {
  // In either case: "int4", "bf16", "Q4_K".
  std::string name;
  // int4 and int8 have a choice of blocks: see Int4Format and BlockInt8Format.
  // There, 0 stands for 32. int8 with kWholeRow is Int8Weights.
  int64_t block = 0;
  // For those two, in blocks.
  Int4Form form = Int4Form::kSymmetric;
};

// How values become weights. Setting what the format does not have is an error.
struct PackOptions {
  WeightOrder order = WeightOrder::kNByK;
  // For int8 with whole rows, and int16.
  Scaling scaling = Scaling::kPerChannel;
  // See Int4Packing::importance and FormatTraits::takes_importance.
  absl::Span<const float> importance = {};
};

struct FormatTraits {
  int code_bits;  // What a weight takes, without its block's parameters.
  // Whether it has parameters per block along K. If so, a product quantizes x
  // in blocks too, unless the options say otherwise.
  bool has_blocks;
  bool takes_importance;
  // False for what can only be imported: GGUF's IQ1, IQ2, IQ3, TQ, Q1_0 and
  // Q2_0 types, and int8 with zero points in blocks.
  bool can_be_packed;
};

// Those that DenseWeights::Pack takes. Imported weights may have others.
std::vector<absl::string_view> WeightFormatNames();

// Fails for an unknown name, and for a block or a form where there is no
// choice.
absl::StatusOr<FormatTraits> TraitsOf(const WeightFormat& format);

// Such as "Q4_K" or "int4, block 32".
std::string Describe(const WeightFormat& format);

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_WEIGHT_FORMAT_H_
