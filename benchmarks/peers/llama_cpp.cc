// Usage: llama_cpp MODEL STATE DEPTH CACHE_TYPE THREADS REPACK FLASH
//
// Holds a model in llama.cpp with DEPTH tokens in its cache. For each line
// "BATCHES TOKENS" of its input, it runs that many batches of that many tokens,
// prints the seconds for a token, and forgets them again.
//
// llama-bench does the same, but fills the cache anew in each process, which
// takes minutes and rules out taking turns. Here the first process leaves the
// cache in the file STATE for the others.

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <random>
#include <string>

#include "llama-cpp.h"

namespace {

constexpr int kBatch = 512;

void Check(bool holds, const char* failure) {
  if (holds) return;
  std::cout << failure << '\n';
  std::exit(1);
}

ggml_type TypeNamed(const std::string& name) {
  Check(name == "F16" || name == "Q8_0", "the cache is not F16 or Q8_0");
  return name == "F16" ? GGML_TYPE_F16 : GGML_TYPE_Q8_0;
}

// The tokens are random, but the same in each process.
void Run(llama_context* context, int batches, int size) {
  const int vocabulary =
      llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
  std::mt19937 random(batches);
  llama_pos position = llama_memory_seq_pos_max(llama_get_memory(context), 0);
  const llama_batch_ext_ptr batch(llama_batch_ext_init(context));
  for (int i = 0; i < batches; ++i) {
    llama_batch_ext_clear(batch.get());
    for (int t = 0; t < size; ++t) {
      llama_batch_ext_add_token(batch.get(), 0, random() % vocabulary);
      llama_batch_ext_set_pos(batch.get(), t, &++position);
    }
    llama_batch_ext_set_output_logits(batch.get(), size - 1, true);
    Check(llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch.get()) == 0,
          "it could not decode");
    llama_synchronize(context);
  }
}

void Fill(llama_context* context, int depth, const std::string& state) {
  size_t tokens = 0;
  if (std::filesystem::exists(state)) {
    llama_token unused = 0;
    Check(llama_state_seq_load_file(context, state.c_str(), 0, &unused, 0,
                                    &tokens) != 0,
          "it could not read the cache");
    return;
  }
  Run(context, depth / kBatch, kBatch);
  const std::string draft = state + ".draft";
  Check(llama_state_seq_save_file(context, draft.c_str(), 0, nullptr, 0) != 0,
        "it could not write the cache");
  std::filesystem::rename(draft, state);
}

}  // namespace

int main(int argc, char** argv) {
  Check(argc == 8, "it takes seven arguments");
  const int depth = std::stoi(argv[3]);
  ggml_backend_load_all_from_path(std::getenv("LLAMA_FOLDER"));
  Check((ggml_backend_reg_by_name("narrowmm") != nullptr) ==
            (std::getenv("GGML_BACKEND_PATH") != nullptr),
        "the plug-in did not load");

  llama_model_params loading = llama_model_default_params();
  loading.load_mode = LLAMA_LOAD_MODE_NONE;
  loading.use_extra_bufts = std::stoi(argv[6]) != 0;
  const llama_model_ptr model(llama_model_load_from_file(argv[1], loading));
  Check(model != nullptr, "it could not load the model");

  llama_context_params running = llama_context_default_params();
  running.n_ctx = depth + kBatch;
  running.type_k = running.type_v = TypeNamed(argv[4]);
  running.n_threads = running.n_threads_batch = std::stoi(argv[5]);
  running.flash_attn_type = std::stoi(argv[7]) != 0
                                ? LLAMA_FLASH_ATTN_TYPE_ENABLED
                                : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  const llama_context_ptr context(llama_init_from_model(model.get(), running));
  Check(context != nullptr, "it could not make a context");
  if (depth > 0) Fill(context.get(), depth, argv[2]);

  std::cout << "ready\n" << std::flush;
  for (int batches = 0, size = 0; std::cin >> batches >> size;) {
    const auto start = std::chrono::steady_clock::now();
    Run(context.get(), batches, size);
    const std::chrono::duration<double> elapsed =
        std::chrono::steady_clock::now() - start;
    Check(llama_memory_seq_rm(llama_get_memory(context.get()), 0, depth, -1),
          "it could not forget the tokens");
    std::cout << elapsed.count() / (batches * size) << '\n' << std::flush;
  }
}
