#include "narrowmm/models/encoder.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/operands.h"

namespace narrowmm::c {

extern "C" {

narrowmm_status narrowmm_encoder_load(const char* folder,
                                      const narrowmm_encoder_options* options,
                                      narrowmm_context* context,
                                      narrowmm_encoder** encoder) {
  return Create(encoder, [&]() -> absl::StatusOr<Encoder> {
    NARROWMM_RETURN_IF_ERROR(NotNull("folder", folder));
    NARROWMM_ASSIGN_OR_RETURN(const auto given, ReadOptions(options));
    return Encoder::Load(folder,
                         {static_cast<EncoderTask>(given.task),
                          static_cast<EncoderPrecision>(given.precision),
                          given.weights != nullptr ? given.weights : ""},
                         ValueOf(context));
  });
}

narrowmm_status narrowmm_encode(const narrowmm_encoder* encoder,
                                const narrowmm_text* texts, size_t count,
                                narrowmm_matrix out,
                                narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("encoder", encoder));
    NARROWMM_ASSIGN_OR_RETURN(const auto given, SpanOf("texts", texts, count));
    NARROWMM_ASSIGN_OR_RETURN(const auto rows, ViewOf<float>("out", out));
    std::vector<TokenizedText> own;
    for (const narrowmm_text& text : given) {
      NARROWMM_ASSIGN_OR_RETURN(const auto tokens,
                                SpanOf("tokens", text.tokens, text.count));
      own.push_back({tokens,
                     {text.types, text.types != nullptr ? text.count : 0},
                     text.prompt_tokens});
    }
    return encoder->value.Encode(own, rows, ValueOf(context));
  });
}

int64_t narrowmm_encoder_dimensions(const narrowmm_encoder* encoder) {
  return encoder != nullptr ? encoder->value.dimensions() : 0;
}

int64_t narrowmm_encoder_max_tokens(const narrowmm_encoder* encoder) {
  return encoder != nullptr ? encoder->value.max_tokens() : 0;
}

int64_t narrowmm_encoder_token_limit(const narrowmm_encoder* encoder) {
  return encoder != nullptr ? encoder->value.token_limit() : 0;
}

const char* narrowmm_encoder_path(const narrowmm_encoder* encoder,
                                  size_t index) {
  return encoder != nullptr && index < encoder->value.paths().size()
             ? encoder->value.paths()[index].c_str()
             : nullptr;
}

void narrowmm_encoder_destroy(narrowmm_encoder* encoder) { delete encoder; }

}  // extern "C"
}  // namespace narrowmm::c
