#ifndef NARROWMM_EXAMPLES_LLAMA_VOCABULARY_H_
#define NARROWMM_EXAMPLES_LLAMA_VOCABULARY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "narrowmm/formats/gguf.h"

namespace narrowmm::llama {

// Turns tokens into text; there is no way back here.
class Vocabulary {
 public:
  static absl::StatusOr<Vocabulary> Load(const Gguf& gguf);

  int start() const { return start_; }
  int end() const { return end_; }
  // Whether a text begins with the start token.
  bool adds_start() const { return adds_start_; }

  // Control characters other than line ends and tabs come out escaped.
  std::string Text(int token) const;

 private:
  std::vector<std::string> texts_;
  int start_ = 0;
  int end_ = 0;
  bool adds_start_ = false;
};

}  // namespace narrowmm::llama

#endif  // NARROWMM_EXAMPLES_LLAMA_VOCABULARY_H_
