// ONNX Runtime, on the model of one node that cases.py wrote.

#include <cstdint>
#include <memory>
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
