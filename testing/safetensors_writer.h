// Making small safetensors files.

#ifndef NARROWMM_TESTING_SAFETENSORS_WRITER_H_
#define NARROWMM_TESTING_SAFETENSORS_WRITER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "narrowmm/testing/bytes.h"

namespace narrowmm::test {

struct Entry {
  std::string name;  // As JSON spells it.
  std::string type;
  std::vector<int64_t> shape;
  std::string data;
};

inline std::string SafetensorsOf(const std::vector<Entry>& entries) {
  std::string header = R"({"__metadata__": {})";
  std::string data;
  for (const Entry& entry : entries) {
    absl::StrAppend(&header, ",\"", entry.name, R"(": {"dtype": ")", entry.type,
                    R"(", "shape": [)", absl::StrJoin(entry.shape, ","),
                    R"(], "data_offsets": [)", data.size(), ",",
                    data.size() + entry.data.size(), "]}");
    data += entry.data;
  }
  return SafetensorsFile(header + std::string(7 - header.size() % 8, ' ') + "}",
                         data);
}

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_SAFETENSORS_WRITER_H_
