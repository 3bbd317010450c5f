// Usage: try_ways --backend=CPU.so [--plugin=PLUGIN.so] [FLAG]... MODEL
//
// Runs one sequence in each way, and prints a line for each: its name and the
// hash of the logits, or "refused".

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_cat.h"
#include "llama-cpp.h"
#include "narrowmm/llama_cpp/same_bits/ways.h"

ABSL_FLAG(std::string, backend, "", "ggml's CPU back end");
ABSL_FLAG(std::string, plugin, "", "The plug-in, if it is to be used");
ABSL_FLAG(int, tokens, 80, "The sequence's length");
ABSL_FLAG(std::vector<std::string>, skip, {}, "Ways to leave out");
ABSL_FLAG(bool, only_first, false, "Leave out all ways but the first");
ABSL_FLAG(bool, q8_cache, false, "Keep keys and values as Q8_0");
ABSL_FLAG(bool, yarn, false, "Stretch the context four times with YaRN");
ABSL_FLAG(std::string, lora, "", "An adapter to apply");
ABSL_FLAG(std::string, quantize, "",
          "Write the model to this file as Q8_0, and run that");
ABSL_FLAG(bool, errors, false,
          "Also print how far the first way is from stock with f32 throughout, "
          "and how far stock is");

namespace narrowmm::llama_cpp {
namespace {

void Check(bool holds, const char* failure) {
  if (holds) return;
  std::cerr << "try_ways: " << failure << '\n';
  std::exit(1);
}

// Without repacking, the plug-in is off while it holds no other model.
llama_model_ptr Load(const std::string& path, bool repack) {
  llama_model_params loading = llama_model_default_params();
  loading.use_extra_bufts = repack;
  llama_model_ptr model(llama_model_load_from_file(path.c_str(), loading));
  Check(model != nullptr, "it could not load the model");
  return model;
}

// It fills in `tokens`, and points to them.
Trial TrialOf(llama_model* model, std::vector<llama_token>& tokens) {
  Trial trial = {model, llama_context_default_params(), {}};
  const int count = absl::GetFlag(FLAGS_tokens);
  // Each way must be past the models' 256, since that chooses LongRoPE's
  // factors.
  trial.settings.n_ctx = std::max(count + 64, 512);
  if (absl::GetFlag(FLAGS_q8_cache)) {
    trial.settings.type_k = trial.settings.type_v = GGML_TYPE_Q8_0;
  }
  if (absl::GetFlag(FLAGS_yarn)) {
    trial.settings.rope_scaling_type = LLAMA_ROPE_SCALING_TYPE_YARN;
    trial.settings.rope_freq_scale = 0.25f;
    trial.settings.yarn_orig_ctx = 128;
  }
  const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the hashes are pinned.
  std::minstd_rand random;
  tokens.resize(count);
  trial.tokens = tokens;
  for (int i = 0; i < count; ++i) {
    // Repeated tokens have equal keys where positions do not turn them.
    tokens[i] = i % 64 > 40 ? 7 : static_cast<int>(random() % vocabulary);
  }
  if (const std::string path = absl::GetFlag(FLAGS_lora); !path.empty()) {
    trial.adapter = llama_adapter_lora_init(model, path.c_str());
    Check(trial.adapter != nullptr, "it could not load the adapter");
  }
  return trial;
}

// FNV-1a, a word at a time. It refuses NaN, with which all ways would agree.
std::string HashOf(const Logits& logits) {
  if (!logits.has_value()) return "refused";
  uint64_t hash = 0xCBF29CE484222325;
  for (const float logit : *logits) {
    if (std::isnan(logit)) return "NaN";
    hash = (hash ^ __builtin_bit_cast(uint32_t, logit)) * 0x100000001B3;
    hash ^= hash >> 32;
  }
  return absl::StrCat(absl::Hex(hash, absl::kZeroPad16));
}

// The median of the tokens' relative errors, since now and then a rounding
// makes a router choose another expert.
double ErrorOf(const Logits& got, const Logits& wanted) {
  if (!got.has_value() || !wanted.has_value()) return NAN;
  std::vector<double> errors(absl::GetFlag(FLAGS_tokens));
  const size_t vocabulary = wanted->size() / errors.size();
  for (size_t t = 0; t < errors.size(); ++t) {
    double size = 0;
    for (size_t i = t * vocabulary; i < (t + 1) * vocabulary; ++i) {
      if (std::isinf((*wanted)[i]) && (*got)[i] == (*wanted)[i]) continue;
      errors[t] += std::pow((*got)[i] - (*wanted)[i], 2);
      size += std::pow((*wanted)[i], 2);
    }
    errors[t] = std::sqrt(errors[t] / size);
  }
  std::sort(errors.begin(), errors.end());
  return errors[errors.size() / 2];
}

void TryWays(const std::string& source) {
  std::string path = absl::GetFlag(FLAGS_quantize);
  if (path.empty()) {
    path = source;
  } else {
    llama_model_quantize_params quantizing =
        llama_model_quantize_default_params();
    quantizing.ftype = LLAMA_FTYPE_MOSTLY_Q8_0;
    quantizing.nthread = 1;
    Check(llama_model_quantize(source.c_str(), path.c_str(), &quantizing) == 0,
          "it could not quantize the model");
  }
  std::vector<llama_token> tokens;
  Logits first;
  {
    const llama_model_ptr model = Load(path, true);
    const Trial trial = TrialOf(model.get(), tokens);
    const std::vector<std::string> skipped = absl::GetFlag(FLAGS_skip);
    for (const Way& way : AllWays()) {
      if (std::count(skipped.begin(), skipped.end(), way.name) > 0) continue;
      const Logits logits = way.run(trial);
      std::cout << way.name << ' ' << HashOf(logits) << '\n' << std::flush;
      if (!first.has_value()) first = logits;
      if (absl::GetFlag(FLAGS_only_first)) break;
    }
  }
  if (!absl::GetFlag(FLAGS_errors)) return;
  const auto stock = [&](const std::string& file, bool in_f32) {
    const llama_model_ptr model = Load(file, false);
    Trial trial = TrialOf(model.get(), tokens);
    if (in_f32) {
      trial.settings.type_k = trial.settings.type_v = GGML_TYPE_F32;
      // It would round them to fp16.
      trial.settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    }
    return AllWays()[0].run(trial);
  };
  const Logits exact = stock(source, true);
  std::cout << "error " << ErrorOf(first, exact) << "\nstock_error "
            << ErrorOf(stock(path, false), exact) << '\n';
}

}  // namespace
}  // namespace narrowmm::llama_cpp

int main(int argc, char** argv) {
  using narrowmm::llama_cpp::Check;
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  Check(arguments.size() == 2, "it takes one model");
  llama_log_set(
      [](ggml_log_level level, const char* text, void* /*data*/) {
        if (level == GGML_LOG_LEVEL_ERROR) std::cerr << text;
      },
      nullptr);
  Check(ggml_backend_load(absl::GetFlag(FLAGS_backend).c_str()) != nullptr,
        "it could not load the back end");
  const std::string plugin = absl::GetFlag(FLAGS_plugin);
  Check(plugin.empty() || ggml_backend_load(plugin.c_str()) != nullptr,
        "it could not load the plug-in");
  narrowmm::llama_cpp::TryWays(arguments[1]);
}
