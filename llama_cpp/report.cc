#include "narrowmm/llama_cpp/report.h"

#include <atomic>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "narrowmm/llama_cpp/isa.h"

namespace narrowmm::llama_cpp {

void Report::Add(const std::set<std::string>& caveats,
                 absl::Span<const std::string> other_devices) {
  const size_t before = caveats_.size();
  caveats_.insert(caveats.begin(), caveats.end());
  if (!std::exchange(is_first_, false) && caveats_.size() == before) return;
  // What another device takes of a graph never reaches the plug-in.
  for (const std::string& device : other_devices) {
    caveats_.insert(absl::StrCat("whatever runs on ", device));
  }
  const std::string line = absl::StrCat(
      "narrowmm " NARROWMM_VERSION " (", IsaName(ChosenIsa()), "): ",
      caveats_.empty()
          ? "this model has the same bits on any threads, batch and CPU"
          : "this model's bits may vary, because of ",
      absl::StrJoin(caveats_, ", "), ".\n");
  static std::atomic<size_t> last = 0;
  const size_t hash = std::hash<std::string>()(line);
  // llama.cpp's programs hide what ggml logs, unless it is a warning.
  if (last.exchange(hash) != hash) std::fputs(line.c_str(), stderr);
}

}  // namespace narrowmm::llama_cpp
