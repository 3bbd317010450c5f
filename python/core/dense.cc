// Dense weights, their products, and quantizing.

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "narrowmm/python/core/calls.h"

namespace narrowmm::python {
namespace {

using Weights = Owned<narrowmm_weights>;
using Experts = Owned<narrowmm_experts>;

// The scale, the zero point, and whether the rule is ONNX's.
using Rule = std::tuple<float, int32_t, bool>;

narrowmm_quantization QuantizationOf(const Rule& rule) {
  const auto [scale, zero_point, onnx] = rule;
  return {scale, 0, zero_point, onnx};
}

// The block, the codes, the scales and any offsets.
using Blocks = std::tuple<int64_t, Matrix, Matrix, Matrix>;

narrowmm_blocks BlocksOf(const Blocks& blocks) {
  const auto& [block, codes, scales, offsets] = blocks;
  return {block, codes, scales, offsets};
}

narrowmm_pack_options PackOptions(int64_t block, narrowmm_form form,
                                  bool k_by_n) {
  auto options = Sized<narrowmm_pack_options>();
  options.block = block;
  options.form = form;
  options.k_by_n = k_by_n;
  return options;
}

// Defines a product whose x is an X, and whose weights are `Operands`.
template <auto kMultiply, typename X, typename... Operands>
void DefineProduct(nb::module_& module, const char* name) {
  Define(module, name,
         [](X x, Operands... operands, Matrix y, Floats bias,
            narrowmm_activation activation, std::optional<float> alpha,
            std::optional<float> beta, std::optional<float> min,
            std::optional<float> max, bool f32_activations,
            std::optional<Rule> rule, bool bf16_activations,
            std::optional<Rule> y_rule) {
           auto options = Sized<narrowmm_matmul_options>();
           options.alpha = PointerTo(alpha);
           options.beta = PointerTo(beta);
           options.min = PointerTo(min);
           options.max = PointerTo(max);
           options.bias = bias.data();
           options.bias_count = bias.size();
           options.activation = activation;
           options.f32_activations = f32_activations;
           narrowmm_quantization quantization = {};
           if (rule.has_value()) {
             quantization = QuantizationOf(*rule);
             options.quantization = &quantization;
           }
           options.bf16_activations = bf16_activations;
           const narrowmm_quantization of_y =
               QuantizationOf(y_rule.value_or(Rule()));
           if (y_rule.has_value()) options.y_quantization = &of_y;
           Run([&](narrowmm_context* context) {
             if constexpr (std::is_same_v<X, Blocks>) {
               return kMultiply(BlocksOf(x), operands..., y, &options, context);
             } else {
               return kMultiply(x, operands..., y, &options, context);
             }
           });
         });
}

void DefineWeights(nb::module_& module) {
  const nb::class_<Weights> weights_class(module, "Weights");
  Define(module, "formats", [] {
    std::vector<std::string> names;
    while (const char* name = narrowmm_format_name(names.size())) {
      names.emplace_back(name);
    }
    return names;
  });
  Define(
      module, "weights_pack",
      [](const std::string& format, Matrix values, int64_t block,
         narrowmm_form form, bool k_by_n, bool per_tensor, Floats importance) {
        narrowmm_pack_options options = PackOptions(block, form, k_by_n);
        options.per_tensor = per_tensor;
        options.importance = importance.data();
        options.importance_count = importance.size();
        return Create<narrowmm_weights>([&](auto* context, auto** out) {
          return narrowmm_weights_pack_as(format.c_str(), values, &options,
                                          context, out);
        });
      });
  Define(module, "weights_from_codes",
         [](narrowmm_kind kind, Matrix codes, Matrix scales, Matrix shifts,
            int64_t block, narrowmm_form form, bool k_by_n) {
           const auto options = PackOptions(block, form, k_by_n);
           return Create<narrowmm_weights>([&](auto*, auto** out) {
             return narrowmm_weights_from_codes(kind, codes, scales, shifts,
                                                &options, out);
           });
         });
  Define(module, "weights_view", [](Bytes bytes) {
    return Create<narrowmm_weights>([&](auto*, auto** out) {
      return narrowmm_weights_view(BytesOf(bytes), out);
    });
  });
  Define(module, "weights_select",
         [](const Weights& weights, absl::Span<const int64_t> channels) {
           return Create<narrowmm_weights>([&](auto*, auto** out) {
             return narrowmm_weights_select(weights, channels.data(),
                                            channels.size(), out);
           });
         });
  Define(module, "weights_unpack",
         [](const Weights& weights, int64_t first_row, Matrix out) {
           Run([&](auto*) {
             return narrowmm_weights_unpack(weights, first_row, out);
           });
         });
  Define(module, "weights_bytes", [](const Weights& weights, nb::handle owner) {
    return ViewOf(narrowmm_weights_bytes(weights), owner);
  });
  Define(module, "weights_describe", [](const Weights& weights) {
    const narrowmm_format format = narrowmm_weights_format(weights);
    return std::tuple(narrowmm_weights_rows(weights),
                      narrowmm_weights_cols(weights), std::string(format.name),
                      format.block, format.form);
  });
}

void DefineExperts(nb::module_& module) {
  const nb::class_<Experts> experts_class(module, "Experts");
  Define(module, "experts_create", [](const std::vector<const Weights*>& each) {
    std::vector<const narrowmm_weights*> handles;
    handles.reserve(each.size());
    for (const Weights* weights : each) handles.push_back(*weights);
    return Create<narrowmm_experts>([&](auto*, auto** out) {
      return narrowmm_experts_create(handles.data(), handles.size(), out);
    });
  });
  // The result keeps `experts` alive only through `owner`.
  Define(module, "experts_bytes", [](const Experts& experts, nb::handle owner) {
    std::vector<ByteView> each;
    each.reserve(narrowmm_experts_count(experts));
    for (size_t i = 0; i < narrowmm_experts_count(experts); ++i) {
      each.push_back(ViewOf(narrowmm_experts_bytes(experts, i), owner));
    }
    return each;
  });
}

void DefineQuantizing(nb::module_& module) {
  Define(module, "quantize", [](Matrix in, Rule rule, Matrix out) {
    Run([&](auto* context) {
      return narrowmm_quantize(in, QuantizationOf(rule), out, context);
    });
  });
  Define(module, "dequantize", [](Matrix in, Rule rule, Matrix out) {
    Run([&](auto* context) {
      return narrowmm_dequantize(in, QuantizationOf(rule), out, context);
    });
  });
  Define(module, "quantize_dynamic", [](Matrix in, Matrix out) {
    narrowmm_quantization chosen = {};
    Run([&](auto* context) {
      return narrowmm_quantize_dynamic(in, out, &chosen, context);
    });
    return Rule(chosen.scale, chosen.zero_point, true);
  });
  Define(module, "quantize_blocks", [](Matrix in, Blocks out) {
    Run([&](auto* context) {
      return narrowmm_quantize_blocks(in, BlocksOf(out), context);
    });
  });
  Define(module, "dequantize_blocks", [](Blocks in, Matrix out) {
    Run([&](auto* context) {
      return narrowmm_dequantize_blocks(BlocksOf(in), out, context);
    });
  });
  DefineKernel<narrowmm_convert, Matrix, Matrix>(module, "convert");
}

}  // namespace

void DefineDense(nb::module_& module) {
  DefineWeights(module);
  DefineExperts(module);
  DefineQuantizing(module);
  DefineProduct<narrowmm_matmul, Matrix, const Weights&>(module, "matmul");
  DefineProduct<narrowmm_matmul_blocks, Blocks, const Weights&>(
      module, "matmul_blocks");
  DefineProduct<narrowmm_matmul_experts, Matrix, const Experts&, Matrix>(
      module, "matmul_experts");
}

}  // namespace narrowmm::python
