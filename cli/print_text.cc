// Findings, for people.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/base/status.h"
#include "narrowmm/cli/findings.h"
#include "narrowmm/internal/os/cpu_name.h"

namespace narrowmm::cli {
namespace {

// A file's text as Quoted makes it safe, but with no quotes.
std::string Bare(const std::string& text) {
  const std::string quoted = Quoted(text);
  return quoted.substr(1, quoted.size() - 2);
}

void PrintSpeed(const Timing& timing) {
  absl::PrintF(" %11.1f us %8.1f\n", timing.seconds * 1e6,
               timing.operations / timing.seconds / 1e9);
}

void PrintSparse(const MatrixFinding& matrix) {
  absl::PrintF("\n%s, sparse, %d x %d, %d entries, %d bytes packed\n",
               Quoted(matrix.name), matrix.rows, matrix.cols,
               matrix.entries.value_or(0), matrix.packed_bytes);
  absl::PrintF("  %-22s %7s %14s %8s\n", "kernel", "columns", "time", "GOP/s");
  for (const Timing& timing : matrix.kernels[0].timings) {
    absl::PrintF("  %-22s %7d", matrix.kernels[0].name, timing.batch);
    PrintSpeed(timing);
  }
}

void PrintKernels(const MatrixFinding& matrix) {
  const bool has_input = matrix.input_rows != 0;
  int width = 22;
  for (const KernelFinding& kernel : matrix.kernels) {
    width = std::max(width, static_cast<int>(kernel.name.size()));
  }
  absl::PrintF("  %-*s %11s %9s%s %6s %14s %8s\n", width, "kernel",
               "bits/weight", "error", has_input ? "   centred" : "", "batch",
               "time", "GOP/s");
  for (const KernelFinding& kernel : matrix.kernels) {
    if (!kernel.refusal.empty()) {
      absl::PrintF("  %-*s %s\n", width, kernel.name, kernel.refusal);
    }
    for (const Timing& timing : kernel.timings) {
      absl::PrintF("  %-*s %11.2f %9.1e", width, kernel.name,
                   kernel.bits_per_weight, kernel.errors.relative);
      if (has_input) absl::PrintF(" %9.1e", kernel.errors.centred);
      absl::PrintF(" %6d", timing.batch);
      PrintSpeed(timing);
    }
  }
}

std::string WithFlags(const KernelFinding& kernel) {
  return absl::StrFormat(
      "%s (%s)", kernel.name,
      kernel.flags.empty() ? "as it is stored" : kernel.flags);
}

void PrintAdvice(const Advice& advice, const MatrixFinding& matrix) {
  const std::vector<KernelFinding>& kernels = matrix.kernels;
  if (matrix.is_quantized) {
    absl::PrintF(
        "\nUse %s, if these weights are good enough. To find that out, report "
        "on the original ones.\n",
        WithFlags(kernels[advice.use]));
    return;
  }
  absl::PrintF("\nUse %s: %s a centred error within %g%%.\n",
               WithFlags(kernels[advice.use]),
               advice.meets_target ? "the smallest with"
                                   : "the most accurate, though none has",
               kAccurate * 100);
  if (advice.smaller.has_value()) {
    const KernelFinding& smaller = kernels[*advice.smaller];
    absl::PrintF(
        "If size matters more, %s has an error of %.2g%%, no more than is "
        "usual at 4 bits.\n",
        WithFlags(smaller), smaller.errors.centred * 100);
  }
}

}  // namespace

std::string ShapeText(const std::vector<int64_t>& shape) {
  return shape.empty() ? "scalar" : absl::StrJoin(shape, "x");
}

void PrintList(const std::vector<Listed>& tensors) {
  // One long name does not push all the rows aside.
  constexpr size_t kWidest = 72;
  size_t name_width = 4;
  size_t type_width = 4;
  for (const Listed& tensor : tensors) {
    name_width = std::clamp(Quoted(tensor.name).size(), name_width, kWidest);
    type_width = std::clamp(Bare(tensor.type).size(), type_width, kWidest);
  }
  const auto print = [&](const std::string& name, const std::string& type,
                         const std::string& shape, const char* runs) {
    absl::PrintF("%-*s  %-*s  %-16s  %s\n", name_width, name, type_width, type,
                 shape, runs);
  };
  print("name", "type", "shape", "runs");
  for (const Listed& tensor : tensors) {
    print(Quoted(tensor.name), Bare(tensor.type), ShapeText(tensor.shape),
          tensor.runs ? "yes" : "no");
  }
}

void PrintHeading(const MatrixFinding& first, const Context& context) {
  absl::PrintF("CPU: %s\nPath: %s, threads: %d\n", internal::CpuName(),
               IsaName(context.isa()), context.executor()->Concurrency());
  if (first.entries.has_value()) return;
  if (first.input_rows == 0) {
    absl::PrintF(
        "Error: relative L2 against fp64, for Gaussian activations\nReal ones "
        "have outliers, which can make it far worse: --input measures "
        "yours.\n");
  } else {
    absl::PrintF(
        "Error: relative L2 against fp64, for %d of the input's %d "
        "rows\nCentred: the same against each row's spread about its mean\n",
        first.checked_rows, first.input_rows);
  }
}

void PrintMatrix(const MatrixFinding& matrix) {
  if (matrix.entries.has_value()) return PrintSparse(matrix);
  std::string title = matrix.name.empty()
                          ? "A generated layer"
                          : Quoted(matrix.name) + ", " + Bare(matrix.type);
  if (matrix.expert.has_value()) {
    absl::StrAppend(&title, ", expert ", *matrix.expert);
  }
  absl::PrintF("\n%s, %d x %d\n", title, matrix.rows, matrix.cols);
  if (matrix.is_quantized) {
    absl::PrintF(
        "  The errors leave out what quantizing these weights has cost "
        "already.\n");
  }
  if (matrix.refusal.empty()) {
    PrintKernels(matrix);
  } else {
    absl::PrintF("  %s\n", matrix.refusal);
  }
  if (matrix.advice.has_value()) PrintAdvice(*matrix.advice, matrix);
  std::fflush(stdout);
}

}  // namespace narrowmm::cli
