// Makes an embedding of each sentence with a BERT, or another encoder.

#include <cstdint>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "narrowmm/base/status.h"
#include "narrowmm/examples/program.h"
#include "narrowmm/models/encoder.h"

ABSL_FLAG(std::string, as, "",
          "The weights' type: int8, int16 or fp16. The default is accurate.");
ABSL_FLAG(std::string, weights, "",
          "A packed model to take the tensors from, in place of the folder's.");
ABSL_FLAG(std::string, output, "",
          "An npy file to write the embeddings to, in place of printing them.");

namespace narrowmm::embed {
namespace {

absl::StatusOr<EncoderPrecision> PrecisionOf(const std::string& name) {
  if (name.empty()) return EncoderPrecision::kDefault;
  if (name == "int8") return EncoderPrecision::kInt8;
  if (name == "int16") return EncoderPrecision::kInt16;
  if (name == "fp16") return EncoderPrecision::kFp16;
  return Invalid("--as takes int8, int16 or fp16");
}

void Print(MatrixView<const float> embeddings) {
  std::cout.precision(std::numeric_limits<float>::max_digits10);
  for (int64_t r = 0; r < embeddings.rows(); ++r) {
    for (int64_t c = 0; c < embeddings.cols(); ++c) {
      std::cout << embeddings(r, c) << (c + 1 < embeddings.cols() ? ' ' : '\n');
    }
  }
}

absl::Status Run(const std::vector<std::string>& words, Context* context) {
  if (words.size() < 2) {
    return Invalid(
        "give a model's folder, then each sentence as ids such as "
        "101,7592,102");
  }
  std::vector<std::vector<int>> sentences(words.size() - 1);
  std::vector<TokenizedText> texts;
  for (size_t i = 0; i < sentences.size(); ++i) {
    NARROWMM_ASSIGN_OR_RETURN(sentences[i],
                              examples::ParseTokens(words[i + 1]));
    texts.push_back({sentences[i]});
  }
  EncoderOptions options;
  NARROWMM_ASSIGN_OR_RETURN(options.precision,
                            PrecisionOf(absl::GetFlag(FLAGS_as)));
  options.weights = absl::GetFlag(FLAGS_weights);
  NARROWMM_ASSIGN_OR_RETURN(const Encoder encoder,
                            Encoder::Load(words[0], options, context));
  const std::string output = absl::GetFlag(FLAGS_output);
  if (!output.empty()) {
    NARROWMM_RETURN_IF_ERROR(
        CheckOutput(output, OutputKind::kNpy, encoder.paths()));
  }
  std::vector<float> values(texts.size() * encoder.dimensions());
  const MatrixView<float> embeddings(values.data(), texts.size(),
                                     encoder.dimensions());
  NARROWMM_RETURN_IF_ERROR(encoder.Encode(texts, embeddings, context));
  if (!output.empty()) return examples::WriteNpy(output, embeddings);
  Print(embeddings);
  return absl::OkStatus();
}

}  // namespace
}  // namespace narrowmm::embed

int main(int argc, char** argv) {
  return narrowmm::examples::Main(
      argc, argv,
      "embed FOLDER IDS... [--as TYPE] [--weights FILE] [--output "
      "FILE.npy] [--threads N] [--isa NAME]",
      narrowmm::embed::Run);
}
