// OpenVINO, on the subgraphs that its CPU plugin fuses into a product with
// compressed weights.

#include "openvino/openvino.hpp"

#include <cstdint>
#include <memory>
#include <vector>

#include "narrowmm/benchmarks/peers/worker.h"
#include "openvino/op/assign.hpp"
#include "openvino/op/constant.hpp"
#include "openvino/op/convert.hpp"
#include "openvino/op/matmul.hpp"
#include "openvino/op/multiply.hpp"
#include "openvino/op/read_value.hpp"
#include "openvino/op/reshape.hpp"
#include "openvino/op/scaled_dot_product_attention.hpp"
#include "openvino/op/subtract.hpp"

// Exported without its header.
namespace ov {
// NOLINTNEXTLINE(readability-identifier-naming)
void mark_as_decompression(const std::shared_ptr<Node>& node);
}  // namespace ov

namespace narrowmm::peers {
namespace {

namespace element = ov::element;
using Node = std::shared_ptr<ov::Node>;
using ov::op::v0::Constant;

Node Widened(element::Type type, const ov::Shape& shape, const void* data) {
  return std::make_shared<ov::op::v0::Convert>(
      std::make_shared<Constant>(type, shape, data), element::f32);
}

// (code - zero) * scale, with a scale for each `block` of a row.
Node Decompressed(const Job& job, element::Type type, const void* codes,
                  uint8_t zero, size_t block) {
  const auto n = static_cast<size_t>(job.n);
  const size_t blocks = job.k / block;
  const auto shape = [&](size_t last) {
    return blocks == 1 ? ov::Shape{n, last} : ov::Shape{n, blocks, last};
  };
  const Node centred = std::make_shared<ov::op::v1::Subtract>(
      Widened(type, shape(block), codes), Widened(type, {}, &zero));
  Node scaled = std::make_shared<ov::op::v1::Multiply>(
      centred, std::make_shared<Constant>(element::f32, shape(1),
                                          job.Input<float>("scales").data()));
  if (blocks == 1) return scaled;
  return std::make_shared<ov::op::v1::Reshape>(
      scaled, Constant::create(element::i64, {2}, {job.n, job.k}), false);
}

Node Weights(const Job& job) {
  if (job.is_int4()) {
    if (job.k % job.int4_block() != 0) {
      Decline("K is not a whole number of blocks");
    }
    return Decompressed(job, element::u4, job.Bytes("nibbles").data(), 8,
                        job.int4_block());
  }
  if (job.family == "int8") {
    const auto codes = job.Input<uint8_t>("codes");
    for (uint8_t& code : codes) code ^= 0x80;
    return Decompressed(job, element::u8, codes.data(), 128, job.k);
  }
  if (job.family == "f32") {
    return std::make_shared<Constant>(
        element::f32,
        ov::Shape{static_cast<size_t>(job.n), static_cast<size_t>(job.k)},
        job.Bytes("blocks").data());
  }
  Node weights =
      Widened(job.family == "fp16" ? element::f16 : element::bf16,
              {static_cast<size_t>(job.n), static_cast<size_t>(job.k)},
              job.Bytes("blocks").data());
  // As its model converter does, so that this is not folded into f32 weights.
  ov::mark_as_decompression(weights);
  return weights;
}

// It widens 16-bit weights to f32 ahead of time, except in what it takes for a
// language model: one with attention and a state. This adds the smallest such.
void MarkAsLanguageModel(ov::Model& model) {
  const ov::Shape shape = {1, 1, 1, 1};
  const auto variable = std::make_shared<ov::op::util::Variable>(
      ov::op::util::VariableInfo{shape, element::f32, "state"});
  const Node state = std::make_shared<ov::op::v6::ReadValue>(
      Constant::create(element::f32, shape, {0}), variable);
  const Node attention =
      std::make_shared<ov::op::v13::ScaledDotProductAttention>(state, state,
                                                               state, false);
  model.add_variables({variable});
  model.add_sinks({std::make_shared<ov::op::v6::Assign>(attention, variable)});
}

}  // namespace

Runner Prepare(const Job& job) {
  static ov::Core core;
  const bool rounded = job.variant == "rounded";
  if (rounded && !__builtin_cpu_supports("avx512bf16")) {
    Decline("this CPU has no bf16 products");
  }
  const auto m = static_cast<size_t>(job.m);
  const auto input = std::make_shared<ov::op::v0::Parameter>(
      element::f32, ov::Shape{m, static_cast<size_t>(job.k)});
  const Node product =
      std::make_shared<ov::op::v0::MatMul>(input, Weights(job), false, true);
  const uint64_t group = job.is_int4()          ? job.int4_block()
                         : job.family == "int8" ? 128
                                                : 0;
  const auto model = std::make_shared<ov::Model>(ov::OutputVector{product},
                                                 ov::ParameterVector{input});
  if (!rounded && (job.family == "fp16" || job.family == "bf16")) {
    MarkAsLanguageModel(*model);
  }
  ov::InferRequest request =
      core.compile_model(model, "CPU",
                         ov::hint::inference_precision(rounded ? element::bf16
                                                               : element::f32),
                         ov::hint::dynamic_quantization_group_size(group),
                         ov::inference_num_threads(job.threads),
                         ov::num_streams(1))
          .create_infer_request();

  const auto x = job.Input<float>("x");
  const Array<float> y(job.m * job.n);
  request.set_input_tensor({element::f32, input->get_shape(), x.data()});
  request.set_output_tensor({element::f32, product->get_shape(), y.data()});
  return {[request, x]() mutable { request.infer(); }, ResultIn(y)};
}

}  // namespace narrowmm::peers
