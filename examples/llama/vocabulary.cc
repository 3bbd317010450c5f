#include "narrowmm/examples/llama/vocabulary.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "narrowmm/base/status.h"

namespace narrowmm::llama {
namespace {

// SentencePiece writes a space as U+2581, and a lone byte as <0x0A>.
std::string FromSentencePiece(absl::string_view piece) {
  std::string byte;
  if (piece.size() == 6 && absl::StartsWith(piece, "<0x") &&
      absl::HexStringToBytes(piece.substr(3, 2), &byte)) {
    return byte;
  }
  return absl::StrReplaceAll(piece, {{"\u2581", " "}});
}

// GPT-2's scheme writes each byte as a character: itself if that is visible,
// and otherwise the next free one from U+0100 up.
std::string FromByteLevel(absl::string_view piece) {
  std::string bytes;
  for (size_t i = 0; i < piece.size(); ++i) {
    int code = static_cast<uint8_t>(piece[i]);
    if (code >= 0xC2 && code <= 0xC5 && i + 1 < piece.size()) {
      code = (code & 0x1F) << 6 | (piece[++i] & 0x3F);
    }
    if (code >= 0x100) {
      code -= 0x100;
      code = code <= ' ' ? code : code < 0x43 ? code - 0x21 + 0x7F : 0xAD;
    }
    bytes += static_cast<char>(code);
  }
  return bytes;
}

int TokenId(const Gguf& gguf, absl::string_view key, int otherwise) {
  const double id = gguf.Number(key).value_or(otherwise);
  return id >= 0 && id <= INT32_MAX ? static_cast<int>(id) : -1;
}

}  // namespace

absl::StatusOr<Vocabulary> Vocabulary::Load(const Gguf& gguf) {
  NARROWMM_ASSIGN_OR_RETURN(const auto pieces,
                            gguf.Strings("tokenizer.ggml.tokens"));
  const bool byte_level =
      gguf.String("tokenizer.ggml.model").value_or("") == "gpt2";
  Vocabulary vocabulary;
  for (const absl::string_view piece : pieces) {
    vocabulary.texts_.push_back(byte_level ? FromByteLevel(piece)
                                           : FromSentencePiece(piece));
  }
  vocabulary.start_ = TokenId(gguf, "tokenizer.ggml.bos_token_id", 1);
  vocabulary.end_ = TokenId(gguf, "tokenizer.ggml.eos_token_id", 2);
  vocabulary.adds_start_ = gguf.Number("tokenizer.ggml.add_bos_token")
                               .value_or(byte_level ? 0 : 1) != 0;
  return vocabulary;
}

std::string Vocabulary::Text(int token) const {
  if (token == start_ || token == end_ ||
      static_cast<size_t>(token) >= texts_.size()) {
    return "";
  }
  std::string text;
  for (const char c : texts_[token]) {
    const bool hidden = absl::ascii_iscntrl(c) && c != '\n' && c != '\t';
    text += hidden ? absl::CHexEscape({&c, 1}) : std::string(1, c);
  }
  return text;
}

}  // namespace narrowmm::llama
