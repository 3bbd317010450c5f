// The quantization_config of a Hugging Face model.

#ifndef NARROWMM_FORMATS_QUANTIZATION_CONFIG_H_
#define NARROWMM_FORMATS_QUANTIZATION_CONFIG_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/formats/quantized_layer.h"

namespace narrowmm::internal {

struct QuantizationConfig {
  enum Method : uint8_t { kNone, kGptq, kAwq, kCompressedTensors, kFp8 };

  // From the text of a config.json. A scheme that cannot be read is no error
  // here, since the model's other tensors can still be used.
  static absl::StatusOr<QuantizationConfig> Parse(absl::string_view text);

  // From the config.json beside `path`, or else from the quantize_config.json
  // that older GPTQ models have. With neither, it has no method.
  static absl::StatusOr<QuantizationConfig> Beside(const std::string& path);

  // Whether the model says that it is quantized, even if we cannot read how.
  bool IsStated() const { return method != kNone || !refusal.ok(); }

  Method method = kNone;
  // The model may mix several. A layer's shapes tell which is its own.
  std::vector<Scheme> schemes;
  // Why there are none, or what is wrong with one that was left out.
  absl::Status refusal;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_QUANTIZATION_CONFIG_H_
