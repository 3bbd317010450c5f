// Encoders, from tokens on.

#include <cstdint>
#include <tuple>
#include <vector>

#include "narrowmm/python/core/calls.h"

namespace narrowmm::python {
namespace {

using Encoder = Owned<narrowmm_encoder>;
using Texts = std::vector<std::vector<int32_t>>;

// `types` is empty, or has those of each text.
void Encode(const Encoder& encoder, const Texts& tokens, const Texts& types,
            int64_t prompt_tokens, Matrix out) {
  std::vector<narrowmm_text> texts;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (!types.empty() && (types.size() != tokens.size() ||
                           types[i].size() != tokens[i].size())) {
      throw nb::value_error("there must be a type for each token");
    }
    texts.push_back({tokens[i].data(),
                     types.empty() ? nullptr : types[i].data(),
                     tokens[i].size(), prompt_tokens});
  }
  Run([&](auto* context) {
    return narrowmm_encode(encoder, texts.data(), texts.size(), out, context);
  });
}

}  // namespace

void DefineEncoders(nb::module_& module) {
  const nb::class_<Encoder> encoder_class(module, "Encoder");
  Define(module, "encoder_load",
         [](const nb::bytes& folder, int32_t task, int32_t precision,
            const nb::bytes& weights) {
           const narrowmm_encoder_options options = {
               sizeof(options), task, precision, weights.c_str()};
           const char* const text = folder.c_str();
           return Create<narrowmm_encoder>([&](auto* context, auto** out) {
             return narrowmm_encoder_load(text, &options, context, out);
           });
         });
  Define(module, "encoder_describe", [](const Encoder& encoder) {
    nb::list paths;
    while (const char* path = narrowmm_encoder_path(encoder, paths.size())) {
      paths.append(nb::bytes(path));
    }
    return std::tuple(narrowmm_encoder_dimensions(encoder),
                      narrowmm_encoder_max_tokens(encoder),
                      narrowmm_encoder_token_limit(encoder), paths);
  });
  Define(module, "encode", Encode);
}

}  // namespace narrowmm::python
