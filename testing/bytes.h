// Building the contents of binary files.

#ifndef NARROWMM_TESTING_BYTES_H_
#define NARROWMM_TESTING_BYTES_H_

#include <string>
#include <vector>

namespace narrowmm::test {

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  const auto* const first = reinterpret_cast<const char*>(values.data());
  return {first, first + values.size() * sizeof(T)};
}

inline std::string SafetensorsFile(const std::string& header,
                                   const std::string& data) {
  return Bytes<size_t>({header.size()}) + header + data;
}

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_BYTES_H_
