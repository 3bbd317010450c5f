// ONNX Runtime, on the model of one node that cases.py wrote, or on an encoder.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "narrowmm/benchmarks/peers/worker.h"
#include "onnxruntime_cxx_api.h"

namespace narrowmm::peers {
namespace {

template <typename T>
Ort::Value Over(const Array<T>& array, const std::vector<int64_t>& shape) {
  return Ort::Value::CreateTensor(
      Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault),
      array.data(), array.size(), shape.data(), shape.size());
}

// Each sentence's mean, at a length of 1.
std::vector<float> Pooled(const Job& job, const Array<float>& states) {
  std::vector<float> pooled(job.m * job.n);
  for (size_t i = 0; i < states.size(); ++i) {
    pooled[i / (job.k * job.n) * job.n + i % job.n] += states.data()[i];
  }
  for (auto row = pooled.begin(); row != pooled.end(); row += job.n) {
    const float length =
        std::sqrt(std::inner_product(row, row + job.n, row, 0.0f));
    std::for_each(row, row + job.n, [&](float& value) { value /= length; });
  }
  return pooled;
}

// The pooling is not timed.
Runner PrepareEncoder(const Job& job,
                      const std::shared_ptr<Ort::Session>& session) {
  const auto tokens = job.Input<int64_t>("tokens");
  const Array<int64_t> ones(tokens.size());
  const Array<int64_t> zeros(tokens.size());
  std::fill(ones.begin(), ones.end(), 1);
  std::fill(zeros.begin(), zeros.end(), 0);
  const Array<float> states(job.m * job.k * job.n);
  const auto binding = std::make_shared<Ort::IoBinding>(*session);
  binding->BindInput("input_ids", Over(tokens, {job.m, job.k}));
  binding->BindInput("attention_mask", Over(ones, {job.m, job.k}));
  binding->BindInput("token_type_ids", Over(zeros, {job.m, job.k}));
  binding->BindOutput("last_hidden_state", Over(states, {job.m, job.k, job.n}));
  return {[session, binding, tokens, ones, zeros] {
            session->Run(Ort::RunOptions(nullptr), *binding);
          },
          [job, states] { return Pooled(job, states); }};
}

}  // namespace

Runner Prepare(const Job& job) {
  // The copies are sessions of their own, which share threads but no weights.
  static const Ort::Env kEnvironment(
      Ort::ThreadingOptions()
          .SetGlobalIntraOpNumThreads(job.threads)
          .SetGlobalInterOpNumThreads(1),
      ORT_LOGGING_LEVEL_ERROR);
  Ort::SessionOptions options;
  options.DisablePerSessionThreads();
  const std::string& model = job.Bytes("model.onnx");
  const auto session = std::make_shared<Ort::Session>(
      kEnvironment, model.data(), model.size(), options);
  if (job.family == "encoder") return PrepareEncoder(job, session);

  const auto x = job.Input<float>("x");
  const Array<float> y(job.m * job.n);
  const auto binding = std::make_shared<Ort::IoBinding>(*session);
  binding->BindInput("x", Over(x, {job.m, job.k}));
  binding->BindOutput("y", Over(y, {job.m, job.n}));
  return {[session, binding, x] {
            session->Run(Ort::RunOptions(nullptr), *binding);
          },
          ResultIn(y)};
}

}  // namespace narrowmm::peers
