// How far a Llama model's predictions are from those that llama.cpp saved with
// `llama-perplexity --kl-divergence-base`, measured as that program does.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "narrowmm/base/status.h"
#include "narrowmm/examples/llama/files.h"
#include "narrowmm/examples/program.h"
#include "narrowmm/formats/file.h"

namespace narrowmm::llama {
namespace {

// After this header come the tokens of every chunk. Then, for each prediction
// in the second half of a chunk: a scale, an offset, and 16-bit codes of the
// log-probabilities.
struct Header {
  int64_t Predictions() const { return chunk_tokens - 1 - chunk_tokens / 2; }
  int64_t PredictionBytes() const {
    return 8 + (int64_t{vocabulary} + 1) / 2 * 4;
  }

  char magic[8];
  int32_t chunk_tokens;
  int32_t vocabulary;
  int32_t chunks;
};

absl::StatusOr<Header> ReadHeader(absl::string_view bytes) {
  Header header = {};
  if (bytes.size() < sizeof(header) || !absl::StartsWith(bytes, "_logits_")) {
    return Invalid("the second file is not from --kl-divergence-base");
  }
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.chunk_tokens < 3 || header.vocabulary < 1 || header.chunks < 1 ||
      static_cast<int64_t>(bytes.size() - sizeof(header)) / header.chunks !=
          4 * int64_t{header.chunk_tokens} +
              header.Predictions() * header.PredictionBytes()) {
    return Invalid("the saved predictions are cut short or damaged");
  }
  return header;
}

struct Totals {
  void Add(absl::Span<const float> ours, const char* saved, int next) {
    // The file cuts off what is less likely than this.
    constexpr float kLeast = -16;
    const auto* const line = reinterpret_cast<const float*>(saved);
    const auto* const codes = reinterpret_cast<const uint16_t*>(line + 2);
    for (size_t i = 0; i < ours.size(); ++i) {
      const float theirs = line[0] * static_cast<float>(codes[i]) + line[1];
      if (theirs > kLeast) divergence += std::exp(theirs) * (theirs - ours[i]);
    }
    surprise -= ours[next];
    same_top +=
        std::max_element(codes, codes + ours.size()) - codes == Greedy(ours)
            ? 1
            : 0;
    ++count;
  }

  double divergence = 0;
  double surprise = 0;
  double same_top = 0;
  double count = 0;
};

absl::Status Run(const std::vector<std::string>& words, Context* context) {
  if (words.size() != 2) {
    return Invalid("give a GGUF file and its saved predictions");
  }
  NARROWMM_ASSIGN_OR_RETURN(Loaded loaded, LoadFiles(words[0]));
  NARROWMM_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(words[1]));
  NARROWMM_ASSIGN_OR_RETURN(const Header header, ReadHeader(file.bytes()));
  const auto* const all_tokens =
      reinterpret_cast<const int*>(file.bytes().data() + sizeof(header));
  const int64_t length = header.chunk_tokens;
  const int64_t size = header.vocabulary;
  const auto* saved =
      reinterpret_cast<const char*>(all_tokens + header.chunks * length);

  Totals totals;
  for (int64_t chunk = 0; chunk < header.chunks; ++chunk) {
    std::vector<int> tokens(all_tokens + chunk * length,
                            all_tokens + (chunk + 1) * length);
    if (loaded.vocabulary.adds_start()) tokens[0] = loaded.vocabulary.start();
    const absl::Span<const int> text = tokens;
    const int64_t first = length / 2;
    const int64_t count = header.Predictions();
    loaded.model.Restart();
    NARROWMM_RETURN_IF_ERROR(
        loaded.model.Feed(text.first(first), context).status());
    NARROWMM_ASSIGN_OR_RETURN(
        std::vector<float> logits,
        loaded.model.FeedForAllLogits(text.subspan(first, count), context));
    if (static_cast<int64_t>(logits.size()) != count * size ||
        tokens.back() < 0 || tokens.back() >= size) {
      return Invalid("the saved predictions are for another vocabulary");
    }
    const MatrixView<float> rows(logits.data(), count, size);
    NARROWMM_RETURN_IF_ERROR(LogSoftmax(rows, rows, context));
    for (int64_t i = 0; i < count; ++i, saved += header.PredictionBytes()) {
      totals.Add({rows.row(i), static_cast<size_t>(size)}, saved,
                 tokens[first + i + 1]);
    }
  }
  absl::PrintF(
      "KL divergence %.6f, perplexity %.2f, the same top token %.1f%%\n",
      totals.divergence / totals.count,
      std::exp(totals.surprise / totals.count),
      100 * totals.same_top / totals.count);
  return absl::OkStatus();
}

}  // namespace
}  // namespace narrowmm::llama

int main(int argc, char** argv) {
  return narrowmm::examples::Main(
      argc, argv,
      "divergence MODEL.gguf PREDICTIONS [--weights PACKED] "
      "[--f32_activations] [--threads N] [--isa NAME]",
      narrowmm::llama::Run);
}
