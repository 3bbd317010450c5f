// What goes row by row: norms, activations, RoPE, sums and recurrent layers.

#include <cstdint>
#include <optional>
#include <tuple>

#include "narrowmm/python/core/calls.h"

namespace narrowmm::python {
namespace {

template <auto kNorm>
void DefineNorm(nb::module_& module, const char* name) {
  Define(module, name,
         [](Matrix x, Matrix y, Floats gains, Floats bias, float epsilon,
            Matrix residual, Matrix sum) {
           const narrowmm_norm_options options = {
               sizeof(options),     gains.data(),  gains.size(),
               bias.data(),         bias.size(),   &epsilon,
               PointerTo(residual), PointerTo(sum)};
           Run([&](auto* context) { return kNorm(x, y, &options, context); });
         });
}

template <auto kSum>
void DefineSum(nb::module_& module, const char* name) {
  Define(module, name,
         [](Matrix in, const nb::ndarray<float, nb::ndim<1>, nb::c_contig>& out,
            float scale) {
           const narrowmm_sum_options options = {sizeof(options), &scale, 0};
           Run([&](auto* context) {
             return kSum(in, out.data(), out.size(), &options, context);
           });
         });
}

// As the fields of narrowmm_yarn.
using Yarn = std::tuple<double, double, double, bool, double>;
// Four numbers of pairs, and the layout.
using Sections = std::tuple<int64_t, int64_t, int64_t, int64_t, int64_t>;

void Rope(Matrix x, absl::Span<const int32_t> positions, Matrix y,
          int64_t head_size, int64_t rotated, bool halves, double base,
          Floats factors, double stretch, double magnitude,
          std::optional<Yarn> yarn, std::optional<Sections> sections) {
  auto options = Sized<narrowmm_rope_options>();
  options.head_size = head_size;
  options.rotated = rotated;
  options.halves = halves;
  options.base = &base;
  options.frequency_factors = factors.data();
  options.frequency_factors_count = factors.size();
  options.stretch = &stretch;
  options.magnitude = &magnitude;
  const auto [original, fast, slow, truncate, extrapolation] =
      yarn.value_or(Yarn());
  const narrowmm_yarn own_yarn = {original, fast, slow, truncate,
                                  extrapolation};
  if (yarn.has_value()) options.yarn = &own_yarn;
  const auto [a, b, c, d, layout] = sections.value_or(Sections());
  const narrowmm_rope_sections own_sections = {{a, b, c, d}, layout};
  if (sections.has_value()) options.sections = &own_sections;
  Run([&](auto* context) {
    return narrowmm_rope(x, positions.data(), positions.size(), y, &options,
                         context);
  });
}

// The two layers that take five inputs. The state is advanced in place.
template <auto kAdvance, typename Inputs>
void DefineRecurrence(nb::module_& module, const char* name) {
  Define(module, name,
         [](Matrix a, Matrix b, Matrix c, Matrix d, Matrix e, Matrix state,
            Matrix y) {
           const Inputs inputs = {a, b, c, d, e};
           Run([&](auto* context) {
             return kAdvance(&inputs, state, state, y, context);
           });
         });
}

}  // namespace

void DefineRowwise(nb::module_& module) {
  DefineNorm<narrowmm_rms_norm>(module, "rms_norm");
  DefineNorm<narrowmm_layer_norm>(module, "layer_norm");
  DefineNorm<narrowmm_l2_norm>(module, "l2_norm");
  DefineKernel<narrowmm_softmax, Matrix, Matrix>(module, "softmax");
  DefineKernel<narrowmm_log_softmax, Matrix, Matrix>(module, "log_softmax");
  DefineKernel<narrowmm_activate, narrowmm_activation, Matrix, Matrix>(
      module, "activate");
  DefineKernel<narrowmm_activate_gated, narrowmm_activation, Matrix, Matrix,
               Matrix>(module, "activate_gated");
  DefineKernel<narrowmm_apply, narrowmm_function, Matrix, Matrix>(module,
                                                                  "apply");
  DefineKernel<narrowmm_scale_and_shift, Matrix, float, float, Matrix>(
      module, "scale_and_shift");
  DefineKernel<narrowmm_xielu, Matrix, float, float, float, float, Matrix>(
      module, "xielu");
  DefineKernel<narrowmm_clamped_swiglu, Matrix, Matrix, float, float, float,
               Matrix>(module, "clamped_swiglu");
  DefineKernel<narrowmm_top_k, Matrix, bool, Matrix>(module, "top_k");
  Define(module, "rope", Rope);

  DefineSum<narrowmm_sum_columns>(module, "sum_columns");
  DefineSum<narrowmm_sum_rows>(module, "sum_rows");

  Define(module, "causal_convolution",
         [](Matrix x, Matrix weights, Floats bias, Matrix state, Matrix y) {
           Run([&](auto* context) {
             return narrowmm_causal_convolution(x, weights, bias.data(),
                                                bias.size(), state, state, y,
                                                context);
           });
         });
  DefineRecurrence<narrowmm_gated_delta_rule, narrowmm_delta_rule_inputs>(
      module, "gated_delta_rule");
  DefineRecurrence<narrowmm_selective_scan, narrowmm_scan_inputs>(
      module, "selective_scan");
}

}  // namespace narrowmm::python
