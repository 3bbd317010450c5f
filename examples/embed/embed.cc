// Makes an embedding of each sentence with a BERT model.

#include <cstdint>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "narrowmm/base/status.h"
#include "narrowmm/examples/embed/encoder.h"
#include "narrowmm/examples/program.h"

ABSL_FLAG(std::string, as, "int16",
          "The weights' type: int8, int16 (the default) or fp16.");
ABSL_FLAG(std::string, output, "",
          "An npy file to write the embeddings to, in place of printing them.");

namespace narrowmm::embed {
namespace {

absl::StatusOr<Precision> PrecisionOf(const std::string& name) {
  if (name == "int8") return Precision::kInt8;
  if (name == "int16") return Precision::kInt16;
  if (name == "fp16") return Precision::kFp16;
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
  std::vector<Sentence> sentences;
  for (const std::string& word : absl::MakeSpan(words).subspan(1)) {
    NARROWMM_ASSIGN_OR_RETURN(sentences.emplace_back(),
                              examples::ParseTokens(word));
  }
  NARROWMM_ASSIGN_OR_RETURN(const Precision precision,
                            PrecisionOf(absl::GetFlag(FLAGS_as)));
  NARROWMM_ASSIGN_OR_RETURN(const Model model,
                            Model::Load(words[0], precision, context));
  const std::string output = absl::GetFlag(FLAGS_output);
  if (!output.empty()) {
    NARROWMM_RETURN_IF_ERROR(
        CheckOutput(output, OutputKind::kNpy, model.paths));
  }
  std::vector<float> values(sentences.size() * model.width);
  const MatrixView<float> embeddings(values.data(), sentences.size(),
                                     model.width);
  NARROWMM_RETURN_IF_ERROR(
      Encoder(model, context).Embed(sentences, embeddings));
  if (!output.empty()) return examples::WriteNpy(output, embeddings);
  Print(embeddings);
  return absl::OkStatus();
}

}  // namespace
}  // namespace narrowmm::embed

int main(int argc, char** argv) {
  return narrowmm::examples::Main(argc, argv,
                                  "embed FOLDER IDS... [--as TYPE] [--output "
                                  "FILE.npy] [--threads N] [--isa NAME]",
                                  narrowmm::embed::Run);
}
