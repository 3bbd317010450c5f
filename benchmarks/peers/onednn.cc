// oneDNN, with weights reordered once into the format that it asks for.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <unordered_map>

#include "dnnl.hpp"
#include "narrowmm/benchmarks/peers/worker.h"

namespace narrowmm::peers {
namespace {

using Arguments = std::unordered_map<int, dnnl::memory>;
using Desc = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using Type = dnnl::memory::data_type;

dnnl::engine& Engine() {
  static dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

dnnl::stream& Stream() {
  static dnnl::stream stream(Engine());
  return stream;
}

template <typename T>
dnnl::memory Over(const Desc& desc, const Array<T>& array) {
  // dnnl::memory does not own what it is given.
  static std::vector<Array<T>> kept;
  return {desc, Engine(), kept.emplace_back(array).data()};
}

dnnl::primitive_attr Attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

std::function<void()> Bind(const dnnl::primitive_desc_base& plan,
                           Arguments arguments) {
  if (std::string(plan.impl_info_str()).find("ref") == 0) {
    Decline("it has only reference code for this on this CPU");
  }
  arguments[DNNL_ARG_SCRATCHPAD] = {plan.scratchpad_desc(), Engine()};
  return [primitive = dnnl::primitive(plan.get()), arguments] {
    primitive.execute(Stream(), arguments);
  };
}

template <typename T>
dnnl::memory Reordered(const Job& job, Type type, const Array<T>& weights,
                       const Desc& wanted) {
  // Some reorders take seconds, so the copies share one.
  static const dnnl::memory kReordered = [&] {
    dnnl::memory plain({{job.k, job.n}, type, Tag::ba}, Engine(),
                       weights.data());
    dnnl::memory reordered(wanted, Engine());
    dnnl::reorder(plain, reordered).execute(Stream(), plain, reordered);
    return reordered;
  }();
  dnnl::memory packed(wanted, Engine());
  std::memcpy(packed.get_data_handle(), kReordered.get_data_handle(),
              wanted.get_size());
  return packed;
}

Runner PrepareFloats(const Job& job, const Array<float>& y) {
  const Type type = job.family == "fp16"   ? Type::f16
                    : job.family == "bf16" ? Type::bf16
                                           : Type::f32;
  dnnl::primitive_attr attributes = Attributes();
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict, true);
  const dnnl::matmul::primitive_desc plan(
      Engine(), {{job.m, job.k}, Type::f32, Tag::ab},
      {{job.k, job.n}, type, Tag::any}, {{job.m, job.n}, Type::f32, Tag::ab},
      attributes);
  return {
      Bind(plan, {{DNNL_ARG_SRC, Over(plan.src_desc(), job.Input<float>("x"))},
                  {DNNL_ARG_WEIGHTS,
                   Reordered(job, type, job.Input<uint16_t>("blocks"),
                             plan.weights_desc())},
                  {DNNL_ARG_DST, Over(plan.dst_desc(), y)}}),
      ResultIn(y)};
}

// Rounds the activations to bf16 too, which the CPU's bf16 products need.
Runner PrepareRounded(const Job& job, const Array<float>& y) {
  const dnnl::memory values =
      Over({{job.m, job.k}, Type::f32, Tag::ab}, job.Input<float>("x"));
  const dnnl::memory rounded({{job.m, job.k}, Type::bf16, Tag::ab}, Engine());
  const dnnl::matmul::primitive_desc plan(
      Engine(), rounded.get_desc(), {{job.k, job.n}, Type::bf16, Tag::any},
      {{job.m, job.n}, Type::f32, Tag::ab}, Attributes(),
      /*allow_empty=*/true);
  if (!plan) Decline("this CPU has no bf16 products");
  const auto round =
      Bind(dnnl::reorder::primitive_desc(values, rounded, Attributes()),
           {{DNNL_ARG_SRC, values}, {DNNL_ARG_DST, rounded}});
  const auto multiply =
      Bind(plan, {{DNNL_ARG_SRC, rounded},
                  {DNNL_ARG_WEIGHTS,
                   Reordered(job, Type::bf16, job.Input<uint16_t>("blocks"),
                             plan.weights_desc())},
                  {DNNL_ARG_DST, Over(plan.dst_desc(), y)}});
  return {[=] { round(), multiply(); }, ResultIn(y)};
}

// The activations' scale is found beforehand, which favours oneDNN.
Runner PrepareInt8(const Job& job, const Array<float>& y) {
  // Without VNNI its sums saturate, unless the activations keep to seven bits.
  const int zero = job.has_vnni() ? 128 : 64;
  const auto x = job.Input<float>("x");
  const auto [min, max] = std::minmax_element(x.begin(), x.end());
  const Array<float> scale(1);
  const Array<int32_t> zero_point(1);
  *scale.data() = std::max(-*min, *max) / static_cast<float>(zero - 1);
  *zero_point.data() = zero;
  const dnnl::memory scale_memory = Over({{1}, Type::f32, Tag::a}, scale);
  const dnnl::memory zero_memory = Over({{1}, Type::s32, Tag::a}, zero_point);

  const dnnl::memory values = Over({{job.m, job.k}, Type::f32, Tag::ab}, x);
  const dnnl::memory codes({{job.m, job.k}, Type::u8, Tag::ab}, Engine());
  dnnl::primitive_attr quantizing = Attributes();
  quantizing.set_scales_mask(DNNL_ARG_DST, 0);
  quantizing.set_zero_points_mask(DNNL_ARG_DST, 0);
  const auto quantize =
      Bind(dnnl::reorder::primitive_desc(values, codes, quantizing),
           {{DNNL_ARG_SRC, values},
            {DNNL_ARG_DST, codes},
            {DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST, scale_memory},
            {DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_DST, zero_memory}});

  dnnl::primitive_attr attributes = Attributes();
  attributes.set_scales_mask(DNNL_ARG_SRC, 0);
  attributes.set_zero_points_mask(DNNL_ARG_SRC, 0);
  attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 2);
  const dnnl::matmul::primitive_desc plan(
      Engine(), codes.get_desc(), {{job.k, job.n}, Type::s8, Tag::any},
      {{job.m, job.n}, Type::f32, Tag::ab}, attributes);
  const auto multiply = Bind(
      plan,
      {{DNNL_ARG_SRC, codes},
       {DNNL_ARG_WEIGHTS, Reordered(job, Type::s8, job.Input<int8_t>("codes"),
                                    plan.weights_desc())},
       {DNNL_ARG_DST, Over(plan.dst_desc(), y)},
       {DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC, scale_memory},
       {DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC, zero_memory},
       {DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
        Over({{job.n}, Type::f32, Tag::a}, job.Input<float>("scales"))}});
  return {[=] { quantize(), multiply(); }, ResultIn(y)};
}

Runner PrepareSparse(const Job& job, const Array<float>& c) {
  const auto values = job.Input<float>("values");
  const auto columns = job.Input<int32_t>("columns");
  const auto offsets = job.Input<int32_t>("offsets");
  const Desc csr =
      Desc::csr({job.m, job.k}, Type::f32, values.size(), Type::s32, Type::s32);
  const dnnl::matmul::primitive_desc plan(
      Engine(), csr, {{job.k, job.n}, Type::f32, Tag::ab},
      {{job.m, job.n}, Type::f32, Tag::ab}, Attributes());
  const auto multiply = Bind(
      plan,
      {{DNNL_ARG_SRC,
        dnnl::memory(csr, Engine(),
                     {values.data(), columns.data(), offsets.data()})},
       {DNNL_ARG_WEIGHTS, Over(plan.weights_desc(), job.Input<float>("x"))},
       {DNNL_ARG_DST, Over(plan.dst_desc(), c)}});
  return {[multiply, values, columns, offsets] { multiply(); }, ResultIn(c)};
}

Runner PrepareReduce(const Job& job) {
  const Array<float> sums(job.n);
  const dnnl::reduction::primitive_desc plan(
      Engine(), dnnl::algorithm::reduction_sum,
      {{job.m, job.n}, Type::f16, Tag::ab}, {{1, job.n}, Type::f32, Tag::ab}, 0,
      0, Attributes(),
      /*allow_empty=*/true);
  if (!plan) Decline("it has no fp16 reduction on this CPU");
  return {Bind(plan,
               {{DNNL_ARG_SRC, Over(plan.src_desc(), job.Input<uint16_t>("x"))},
                {DNNL_ARG_DST, Over(plan.dst_desc(), sums)}}),
          ResultIn(sums)};
}

dnnl::primitive_desc RowwisePlan(const std::string& operation,
                                 const Desc& rows) {
  using dnnl::algorithm;
  using Flags = dnnl::normalization_flags;
  const auto inference = dnnl::prop_kind::forward_inference;
  if (operation == "rope") Decline("it has no RoPE");
  if (operation == "rms_norm" || operation == "layer_norm") {
    return dnnl::layer_normalization_forward::primitive_desc(
        Engine(), inference, rows, rows, kEpsilon,
        Flags::use_scale |
            (operation == "rms_norm" ? Flags::rms_norm : Flags::use_shift),
        Attributes());
  }
  if (operation == "softmax" || operation == "log_softmax") {
    return dnnl::softmax_forward::primitive_desc(
        Engine(), inference,
        operation == "softmax" ? algorithm::softmax_accurate
                               : algorithm::softmax_log,
        rows, rows, 1, Attributes());
  }
  dnnl::primitive_attr attributes = Attributes();
  if (operation == "swiglu") {
    dnnl::post_ops product;
    product.append_binary(algorithm::binary_mul, rows);
    attributes.set_post_ops(product);
  }
  return dnnl::eltwise_forward::primitive_desc(
      Engine(), inference,
      operation == "gelu"        ? algorithm::eltwise_gelu_erf
      : operation == "gelu_tanh" ? algorithm::eltwise_gelu_tanh
                                 : algorithm::eltwise_swish,
      rows, rows, 1.0f, 0.0f, attributes);
}

Runner PrepareRowwise(const Job& job, const Array<float>& y) {
  const std::string& operation = job.Bytes("operation");
  const Desc rows({job.m, job.n}, Type::f32, Tag::ab);
  const Desc row({job.n}, Type::f32, Tag::a);
  Arguments arguments = {{DNNL_ARG_SRC, Over(rows, job.Input<float>("x"))},
                         {DNNL_ARG_DST, Over(rows, y)}};
  const auto give = [&](int argument, const Desc& desc, const char* name) {
    arguments[argument] = Over(desc, job.Input<float>(name));
  };
  if (operation.ends_with("norm")) give(DNNL_ARG_SCALE, row, "gains");
  if (operation == "layer_norm") give(DNNL_ARG_SHIFT, row, "bias");
  if (operation == "swiglu") {
    give(DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, rows, "up");
  }
  return {Bind(RowwisePlan(operation, rows), arguments), ResultIn(y)};
}

}  // namespace

Runner Prepare(const Job& job) {
  if (job.family == "reduce") return PrepareReduce(job);
  const Array<float> y(job.m * job.n);
  if (job.family == "rowwise") return PrepareRowwise(job, y);
  if (job.family == "spmm") return PrepareSparse(job, y);
  if (job.variant == "rounded") return PrepareRounded(job, y);
  return job.family == "int8" ? PrepareInt8(job, y) : PrepareFloats(job, y);
}

}  // namespace narrowmm::peers
