// The CLI: reads the command line and runs one of commands.h.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/status.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/cli/commands.h"
#include "narrowmm/cli/load.h"
#include "narrowmm/cli/process.h"
#include "narrowmm/formats/output.h"
#include "narrowmm/internal/runtime/call.h"

namespace {
// Abseil keeps only a flag's last value, so these flags collect their own.
struct Patterns {
  std::vector<std::string> keep;
  std::vector<std::string> force;
};

Patterns& Every() {
  static Patterns patterns;
  return patterns;
}

void Collect(const std::vector<std::string>& given,
             std::vector<std::string>& all) {
  all.insert(all.end(), given.begin(), given.end());
}
}  // namespace

ABSL_FLAG(std::string, tensor, "",
          "The tensor to use, if the file has several.");
ABSL_FLAG(std::optional<int64_t>, expert, std::nullopt,
          "The expert to use, from 0, of a tensor that has three dimensions.");
ABSL_FLAG(bool, all, false, "Packs the whole model.");
ABSL_FLAG(std::vector<std::string>, keep, {},
          "Tensors that --all leaves as they are: patterns such as '*embed*', "
          "with commas between or in several flags.")
    .OnUpdate([] { Collect(absl::GetFlag(FLAGS_keep), Every().keep); });
ABSL_FLAG(std::vector<std::string>, force, {},
          "Tensors that --all packs just as --as says, though it would keep "
          "them or give them 8 bits: patterns, as for --keep.")
    .OnUpdate([] { Collect(absl::GetFlag(FLAGS_force), Every().force); });
ABSL_FLAG(std::string, as, "",
          "The format to pack in, by a name that `narrowmm formats` lists.");
ABSL_FLAG(std::string, block, "",
          "For int4: 16, 32 (the default), 64, 128, 256, 512 or row. For int8: "
          "16, 32 (the default) or row.");
ABSL_FLAG(bool, transposed, false,
          "The file has the weights as K x N, as ONNX does. GPT-2 needs no "
          "flag beside its config.json.");
ABSL_FLAG(std::string, importance, "",
          "For int4 and GGUF's types, what each input column's error counts "
          "for: an npy vector, or a safetensors or GGUF file with one for each "
          "tensor.");
ABSL_FLAG(bool, f32_activations, false,
          "Leaves the activations of blockwise weights unquantized. Packed "
          "weights remember it.");
ABSL_FLAG(std::optional<int64_t>, batch, std::nullopt,
          "How many rows of activations to time, or for a sparse matrix how "
          "many columns.");
ABSL_FLAG(std::string, input, "", "An npy file of activations, one row each.");
ABSL_FLAG(std::string, output, "", "The file to write.");
ABSL_FLAG(bool, json, false, "Prints JSON.");
ABSL_FLAG(
    std::optional<int>, threads, std::nullopt,
    "How many threads to use: by default 1, and for --all one on each core.");
ABSL_FLAG(std::string, isa, "",
          "The instruction set; the best one by default.");

namespace narrowmm::cli {
namespace {

constexpr char kUsage[] =
    R"(narrowmm runs narrow matrix products on real weights.

  narrowmm list FILE [--json]
      Each tensor's name, type and shape, and whether it can be run.
  narrowmm report [FILE] [--tensor NAME] [--input X.npy] [--batch M] [--json]
      Size, error and speed of each kernel on the file's largest matrices.
      With --input, the error on your activations, and which kernel to use.
  narrowmm multiply FILE [--tensor NAME] --input X.npy --output Y.npy
      Writes X times the transposed weights, or a sparse matrix times X.
  narrowmm pack FILE [--tensor NAME] --output W.nmm
  narrowmm pack FILE --all [--keep PATTERN] [--force PATTERN] --output MODEL
      Writes packed weights, which a program can map and use with no copy.
  narrowmm formats
      Lists the formats that --as takes.
  narrowmm isas
      Lists the instruction sets that can be used here, best first.
  narrowmm --version

FILE is safetensors, GGUF, npy, Matrix Market, smtx or packed weights; or a
Hugging Face folder, a safetensors index or the first shard of a split GGUF.

--as, --block, --transposed and --importance say how to pack. Without --as,
quantized and 16-bit weights are used as they are stored, and others as fp16,
or as f32 where fp16 would lose too much.
Every command takes --threads and --isa.)";

constexpr int kMostThreads = 1024;

struct Command {
  const char* name;
  absl::Status (*run)(const Request&, const WeightFile&, Context&);
  // Flags, with spaces between.
  const char* needs;
  const char* takes;
  std::optional<OutputKind> writes = std::nullopt;
};

constexpr Command kCommands[] = {
    {"list", List, "", "json"},
    {"report", Report, "",
     "tensor expert as transposed importance f32_activations input batch json"},
    {"multiply", Multiply, "input output",
     "tensor expert as transposed importance f32_activations",
     OutputKind::kNpy},
    {"pack", Pack, "output",
     "tensor expert as transposed importance f32_activations",
     OutputKind::kPackedWeights},
    {"pack --all", PackAll, "all output",
     "keep force as transposed importance f32_activations",
     OutputKind::kPackedModel},
};

std::vector<std::string> Words(const char* text) {
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

std::vector<std::string> GivenFlags() {
  const std::pair<const char*, bool> flags[] = {
      {"tensor", !absl::GetFlag(FLAGS_tensor).empty()},
      {"expert", absl::GetFlag(FLAGS_expert).has_value()},
      {"all", absl::GetFlag(FLAGS_all)},
      {"keep", !Every().keep.empty()},
      {"force", !Every().force.empty()},
      {"as", !absl::GetFlag(FLAGS_as).empty()},
      {"transposed", absl::GetFlag(FLAGS_transposed)},
      {"importance", !absl::GetFlag(FLAGS_importance).empty()},
      {"f32_activations", absl::GetFlag(FLAGS_f32_activations)},
      {"batch", absl::GetFlag(FLAGS_batch).has_value()},
      {"input", !absl::GetFlag(FLAGS_input).empty()},
      {"output", !absl::GetFlag(FLAGS_output).empty()},
      {"json", absl::GetFlag(FLAGS_json)}};
  std::vector<std::string> given;
  for (const auto& [name, is_given] : flags) {
    if (is_given) given.emplace_back(name);
  }
  return given;
}

absl::Status CheckFlags(const char* subject, const char* needs,
                        const char* takes) {
  const auto has = [](const std::vector<std::string>& list,
                      const std::string& flag) {
    return std::count(list.begin(), list.end(), flag) != 0;
  };
  for (const std::string& flag : Words(needs)) {
    if (!has(GivenFlags(), flag)) return Invalid(subject, " needs --", flag);
  }
  for (const std::string& flag : GivenFlags()) {
    if (!has(Words(needs), flag) && !has(Words(takes), flag)) {
      return Invalid(subject, " does not take --", flag);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Request> ReadRequest(const Command& command) {
  Request request;
  request.tensor = absl::GetFlag(FLAGS_tensor);
  request.expert = absl::GetFlag(FLAGS_expert);
  request.format.name = absl::GetFlag(FLAGS_as);
  request.transposed = absl::GetFlag(FLAGS_transposed);
  request.f32_activations = absl::GetFlag(FLAGS_f32_activations);
  request.keep = Every().keep;
  request.force = Every().force;
  request.batch = absl::GetFlag(FLAGS_batch);
  request.input = absl::GetFlag(FLAGS_input);
  request.output = absl::GetFlag(FLAGS_output);
  request.json = absl::GetFlag(FLAGS_json);
  const std::string block = absl::GetFlag(FLAGS_block);
  if (block == "row") {
    request.format.block = kWholeRow;
  } else if (!block.empty() &&
             (!absl::SimpleAtoi(block, &request.format.block) ||
              request.format.block == 0)) {
    return Invalid("--block is ", Quoted(block), ", not a size or \"row\"");
  }
  if (!request.format.name.empty()) {
    // Packing nothing checks the name and the block.
    NARROWMM_RETURN_IF_ERROR(About(
        "--as", DenseWeights::Pack(MatrixView<const float>(), request.format)
                    .status()));
  } else if (!block.empty()) {
    return Invalid("--block goes with --as int4 or --as int8");
  }
  if (request.batch.value_or(1) < 1) {
    return Invalid("--batch must be at least 1");
  }
  if (const std::string path = absl::GetFlag(FLAGS_importance); !path.empty()) {
    const bool tries_int4 =
        command.run == Report && request.format.name.empty();
    if (!TakesImportance(request.format) && !tries_int4) {
      return Invalid("--importance goes with --as int4 or a GGUF type");
    }
    NARROWMM_ASSIGN_OR_RETURN(request.importance, ModelFile::Open(path));
    NARROWMM_RETURN_IF_ERROR(request.importance->completeness());
  }
  return request;
}

std::vector<std::string> InputsOf(const Request& request,
                                  const WeightFile& file) {
  std::vector<std::string> inputs = {file.path, request.input,
                                     absl::GetFlag(FLAGS_importance)};
  Collect(file.model.paths(), inputs);
  if (request.importance.has_value()) {
    Collect(request.importance->paths(), inputs);
  }
  return inputs;
}

absl::Status RunOnFile(const Command& command, const std::string& path,
                       Context& context) {
  NARROWMM_RETURN_IF_ERROR(
      CheckFlags(command.name, command.needs, command.takes));
  NARROWMM_ASSIGN_OR_RETURN(const Request request, ReadRequest(command));
  if (path.empty()) {
    if (command.run == Report &&
        CheckFlags("", "", "as f32_activations batch json").ok()) {
      return ReportGenerated(request, context);
    }
    return Invalid(command.name, " needs a file of weights");
  }

  NARROWMM_ASSIGN_OR_RETURN(const WeightFile file, WeightFile::Open(path));
  if (file.sparse.has_value()) {
    NARROWMM_RETURN_IF_ERROR(
        CheckFlags("a sparse matrix", "",
                   command.run == Report ? "batch json" : "input output json"));
  }
  if (command.writes.has_value()) {
    NARROWMM_RETURN_IF_ERROR(
        CheckOutput(request.output, *command.writes, InputsOf(request, file)));
  }
  return command.run(request, file, context);
}

absl::Status Run(const std::vector<std::string>& words) {
  if (words.empty()) return Invalid("no command given; --help lists them");
  if (words.size() > 2) {
    return Invalid("unexpected argument ", Quoted(words[2]));
  }
  const bool all = absl::GetFlag(FLAGS_all);
  const int threads =
      absl::GetFlag(FLAGS_threads)
          .value_or(all ? std::min(UsableCores(), kMostThreads) : 1);
  if (threads < 1 || threads > kMostThreads) {
    return Invalid("--threads is ", threads, " but must be from 1 to ",
                   kMostThreads);
  }
  ThreadPool pool(threads);
  Context context(&pool);
  if (const std::string name = absl::GetFlag(FLAGS_isa); !name.empty()) {
    NARROWMM_ASSIGN_OR_RETURN(const Isa isa, IsaFromName(name));
    context.set_isa(isa);
    NARROWMM_RETURN_IF_ERROR(internal::ChooseIsa(&context).status());
  }

  std::string name = words[0];
  if (name == "isas") {
    for (const Isa isa : SupportedIsas()) std::cout << IsaName(isa) << "\n";
    return absl::OkStatus();
  }
  if (name == "formats") {
    for (const auto format : WeightFormatNames()) std::cout << format << "\n";
    return absl::OkStatus();
  }
  if (name == "pack" && all) name += " --all";
  for (const Command& command : kCommands) {
    if (name == command.name) {
      return RunOnFile(command, words.size() == 2 ? words[1] : "", context);
    }
  }
  return Invalid("unknown command ", Quoted(name), "; --help lists them");
}

}  // namespace
}  // namespace narrowmm::cli

int main(int argc, char** argv) {
  return narrowmm::cli::RunProcess(argc, argv, narrowmm::cli::kUsage,
                                   narrowmm::cli::Run);
}
