#ifndef NARROWMM_TESTING_GGUF_WRITER_H_
#define NARROWMM_TESTING_GGUF_WRITER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/testing/bytes.h"

namespace narrowmm::test {

constexpr uint32_t kGgufF32 = 0;
constexpr uint32_t kGgufQ4_0 = 2;
constexpr uint32_t kGgufQ8_0 = 8;

// Makes small GGUF files.
class GgufWriter {
 public:
  static std::string Text(const std::string& text) {
    return Bytes<size_t>({text.size()}) + text;
  }

  // `value` is as the file stores it.
  void AddKey(const std::string& key, uint32_t type, const std::string& value) {
    keys_ += Text(key) + Bytes<uint32_t>({type}) + value;
    ++key_count_;
  }
  void AddNumber(const std::string& key, float value) {
    AddKey(key, 6, Bytes<float>({value}));
  }
  void AddString(const std::string& key, const std::string& value) {
    AddKey(key, 8, Text(value));
  }
  void AddStrings(const std::string& key,
                  const std::vector<std::string>& values) {
    std::string array = Bytes<uint32_t>({8}) + Bytes<size_t>({values.size()});
    for (const std::string& value : values) array += Text(value);
    AddKey(key, 9, array);
  }

  // `shape` is outermost first.
  void AddTensor(const std::string& name, uint32_t type,
                 const std::vector<int64_t>& shape, const std::string& data) {
    Pad(data_);
    tensors_ += Text(name) +
                Bytes<uint32_t>({static_cast<uint32_t>(shape.size())}) +
                Bytes<int64_t>({shape.rbegin(), shape.rend()}) +
                Bytes<uint32_t>({type}) + Bytes<size_t>({data_.size()});
    data_ += data;
    ++tensor_count_;
  }

  std::string File() const {
    std::string header = "GGUF" + Bytes<uint32_t>({3}) +
                         Bytes<uint64_t>({tensor_count_, key_count_}) + keys_ +
                         tensors_;
    Pad(header);
    return header + data_;
  }

  size_t alignment = 32;

 private:
  void Pad(std::string& bytes) const {
    bytes.append((alignment - bytes.size() % alignment) % alignment, 0);
  }

  std::string keys_;
  std::string tensors_;
  std::string data_;
  uint64_t key_count_ = 0;
  uint64_t tensor_count_ = 0;
};

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_GGUF_WRITER_H_
