#include "narrowmm/internal/os/cpu_name.h"

#include <fstream>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace narrowmm::internal {

std::string CpuName() {
  std::map<std::string, std::string> fields;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    fields.emplace(absl::StripAsciiWhitespace(field.first),
                   absl::StripAsciiWhitespace(field.second));
  }
  if (fields["model name"].empty()) return "unnamed CPU";
  // Virtual machines often give only the brand as the name.
  return absl::StrCat(fields["model name"], " (family ", fields["cpu family"],
                      ", model ", fields["model"], ")");
}

}  // namespace narrowmm::internal
