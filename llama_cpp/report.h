// The line that says whether a model has the same bits everywhere.

#ifndef NARROWMM_LLAMA_CPP_REPORT_H_
#define NARROWMM_LLAMA_CPP_REPORT_H_

#include <set>
#include <string>

#include "absl/types/span.h"

namespace narrowmm::llama_cpp {

// Of one back end's graphs.
class Report {
 public:
  // Prints the line for the first graph, and again if one adds a caveat. It is
  // left out where it would only repeat the process's last.
  void Add(const std::set<std::string>& caveats,
           absl::Span<const std::string> other_devices);

 private:
  bool is_first_ = true;
  std::set<std::string> caveats_;
};

}  // namespace narrowmm::llama_cpp

#endif  // NARROWMM_LLAMA_CPP_REPORT_H_
