// Findings, for programs. docs/cli.md lists the fields.

#include <iostream>
#include <string>
#include <vector>

#include "narrowmm/base/isa.h"
#include "narrowmm/cli/findings.h"
#include "narrowmm/internal/os/cpu_name.h"
#include "nlohmann/json.hpp"

namespace narrowmm::cli {
namespace {

using Json = nlohmann::ordered_json;

// All in ASCII, so that no name can be a control to a terminal.
void Print(const Json& json) {
  std::cout << json.dump(2, ' ', true, Json::error_handler_t::replace) << "\n";
}

Json KernelJson(const KernelFinding& kernel, const MatrixFinding& matrix) {
  Json json = {{"kernel", kernel.name}, {"flags", kernel.flags}};
  if (!kernel.refusal.empty()) json["refused"] = kernel.refusal;
  if (kernel.refusal.empty() && !matrix.entries.has_value()) {
    json["bits_per_weight"] = kernel.bits_per_weight;
    json["error"] = kernel.errors.relative;
    json["centred_error"] = kernel.errors.centred;
  }
  json["timings"] = Json::array();
  for (const Timing& timing : kernel.timings) {
    json["timings"].push_back(
        {{"batch", timing.batch},
         {"seconds", timing.seconds},
         {"gops", timing.operations / timing.seconds / 1e9}});
  }
  return json;
}

Json MatrixJson(const MatrixFinding& matrix) {
  Json json = {{"name", matrix.name},
               {"type", matrix.type},
               {"shape", {matrix.rows, matrix.cols}}};
  json["quantized"] = matrix.is_quantized;
  if (matrix.expert.has_value()) json["expert"] = *matrix.expert;
  if (!matrix.refusal.empty()) json["refused"] = matrix.refusal;
  if (matrix.entries.has_value()) {
    json["entries"] = *matrix.entries;
    json["bytes"] = matrix.packed_bytes;
  }
  json["kernels"] = Json::array();
  for (const KernelFinding& kernel : matrix.kernels) {
    json["kernels"].push_back(KernelJson(kernel, matrix));
  }
  if (matrix.advice.has_value()) {
    const Advice& advice = *matrix.advice;
    json["input_rows"] = matrix.input_rows;
    json["checked_rows"] = matrix.checked_rows;
    json["use"] = matrix.kernels[advice.use].name;
    json["smaller"] = advice.smaller.has_value()
                          ? Json(matrix.kernels[*advice.smaller].name)
                          : Json();
  }
  return json;
}

}  // namespace

void PrintListAsJson(const std::vector<Listed>& tensors, bool complete) {
  Json list = Json::array();
  for (const Listed& tensor : tensors) {
    list.push_back({{"name", tensor.name},
                    {"type", tensor.type},
                    {"shape", tensor.shape},
                    {"bytes", tensor.bytes},
                    {"runs", tensor.runs}});
  }
  Print({{"complete", complete}, {"tensors", list}});
}

void PrintReportAsJson(const std::vector<MatrixFinding>& matrices,
                       const Context& context) {
  Json list = Json::array();
  for (const MatrixFinding& matrix : matrices) {
    list.push_back(MatrixJson(matrix));
  }
  Print({{"cpu", internal::CpuName()},
         {"isa", std::string(IsaName(context.isa()))},
         {"threads", context.executor()->Concurrency()},
         {"tensors", list}});
}

}  // namespace narrowmm::cli
