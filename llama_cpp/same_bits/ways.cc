#include "narrowmm/llama_cpp/same_bits/ways.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "llama-cpp.h"

namespace narrowmm::llama_cpp {
namespace {

constexpr int kSequences = 4;

// A context, and the logits that the trial's sequence has had in it. After a
// refusal it does nothing.
class Session {
 public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
  Session(const Trial& trial, int threads)
      : trial_(trial),
        vocabulary_(llama_vocab_n_tokens(llama_model_get_vocab(trial.model))),
        logits_(trial.tokens.size() * vocabulary_) {
    llama_context_params settings = trial.settings;
    settings.n_threads = settings.n_threads_batch = threads;
    context_.reset(llama_init_from_model(trial.model, settings));
    works_ = context_ != nullptr;
    if (!works_) return;
    batch_.reset(llama_batch_ext_init(context_.get()));
    llama_adapter_lora* adapter = trial.adapter;
    float scale = 1;
    works_ = llama_set_adapters_lora(context_.get(), &adapter,
                                     adapter != nullptr ? 1 : 0, &scale) == 0;
  }

  int done() const { return lengths_[own_]; }
  int left() const {
    return works_ ? static_cast<int>(trial_.tokens.size()) - done() : 0;
  }
  // A model with no memory sees a sequence only in one piece.
  bool has_memory() const { return works_ && memory() != nullptr; }
  int Between(int min, int max) {
    return min + static_cast<int>(random_() % (max - min + 1));
  }

  // Adds up to so many of the trial's next tokens to the batch.
  void AddOwn(int count) {
    for (count = std::min(count, left()); count > 0; --count) {
      const int position = done();
      outputs_.emplace_back(Add(own_, trial_.tokens[position], true), position);
    }
  }

  // Random tokens, of any sequence.
  void AddOthers(llama_seq_id sequence, int count) {
    for (; count > 0 && works_; --count) {
      Add(sequence, Between(0, vocabulary_ - 1), count == 1);
    }
  }

  void AddNan(llama_seq_id sequence) {
    if (!works_) return;
    const std::vector<float> values(llama_model_n_embd_inp(trial_.model), NAN);
    Place(llama_batch_ext_add_embd(batch_.get(), sequence,
                                   {values.data(), 1, values.size()}),
          sequence, true);
  }

  void Decode() {
    works_ = works_ && llama_process(context_.get(), LLAMA_PROCESS_TYPE_DECODE,
                                     batch_.get()) == 0;
    if (!works_) return;
    for (const auto& [index, position] : std::exchange(outputs_, {})) {
      std::copy_n(llama_get_logits_ith(context_.get(), index), vocabulary_,
                  &logits_[static_cast<size_t>(position) * vocabulary_]);
    }
    llama_batch_ext_clear(batch_.get());
  }

  // Decodes up to so many of the trial's tokens, in batches of `size`.
  void Run(int count, int size) {
    for (; count > 0 && left() > 0; count -= size) {
      AddOwn(std::min(count, size));
      Decode();
    }
  }

  void Truncate(llama_seq_id sequence, int length) {
    if (length == lengths_[sequence]) return;
    works_ =
        has_memory() && llama_memory_seq_rm(memory(), sequence, length, -1);
    lengths_[sequence] = length;
  }

  void Become(llama_seq_id sequence) { own_ = sequence; }

  // Saves the trial's sequence, calls between(), and restores it as `sequence`.
  template <typename Between>
  void Move(llama_seq_id sequence, const Between& between) {
    if (!works_) return;
    std::vector<uint8_t> state(llama_state_seq_get_size(context_.get(), own_));
    llama_state_seq_get_data(context_.get(), state.data(), state.size(), own_);
    lengths_[sequence] = done();
    Truncate(std::exchange(own_, sequence), 0);
    between();
    works_ = works_ && llama_state_seq_set_data(context_.get(), state.data(),
                                                state.size(), own_) != 0;
  }

  Logits Finish() { return works_ ? Logits(std::move(logits_)) : std::nullopt; }

 private:
  llama_memory_t memory() const { return llama_get_memory(context_.get()); }

  int Add(llama_seq_id sequence, llama_token token, bool is_output) {
    return Place(llama_batch_ext_add_token(batch_.get(), sequence, token),
                 sequence, is_output);
  }

  int Place(int index, llama_seq_id sequence, bool is_output) {
    const llama_pos next = lengths_[sequence]++;
    const llama_pos position[] = {next, next, next, 0};
    works_ = works_ && index >= 0 &&
             llama_batch_ext_set_pos(batch_.get(), index, position) &&
             llama_batch_ext_set_output_logits(batch_.get(), index, is_output);
    return index;
  }

  const Trial& trial_;
  int vocabulary_;
  std::vector<float> logits_;
  llama_context_ptr context_;
  llama_batch_ext_ptr batch_;
  bool works_;
  llama_seq_id own_ = 0;
  std::array<int, kSequences> lengths_ = {};
  // An index in the batch, and its token's position.
  std::vector<std::pair<int, int>> outputs_;
  std::minstd_rand random_;
};

Logits InBatches(const Trial& trial, int threads, int size) {
  Session session(trial, threads);
  session.Run(session.left(), session.has_memory() ? size : session.left());
  return session.Finish();
}

Logits Prompt(Trial trial) { return InBatches(trial, 1, INT16_MAX); }

Logits Tokens(Trial trial) { return InBatches(trial, 2, 1); }

// Without a full cache for it, a sliding window wraps after 256 tokens.
Logits Chunks(Trial trial) {
  if (!llama_model_is_diffusion(trial.model)) trial.settings.n_ubatch = 7;
  trial.settings.swa_full = false;
  return InBatches(trial, 3, 33);
}

// As llama-server has them, if they share one cache.
void MakeSlots(Trial& trial, bool share_cache) {
  trial.settings.n_seq_max = kSequences;
  trial.settings.n_ctx *= kSequences;
  trial.settings.kv_unified = share_cache;
  trial.settings.swa_full = false;
}

// Other requests come and go, and leave holes among the cells.
Logits Crowd(Trial& trial, bool share_cache) {
  MakeSlots(trial, share_cache);
  // llama.cpp drops keys from a sliding window in a shared cache if it cuts a
  // batch in pieces, as it does a hybrid model's with unequal sequences.
  const bool may_cut = !share_cache || llama_model_n_swa(trial.model) == 0;
  const bool is_even = !may_cut && llama_model_is_hybrid(trial.model);
  if (may_cut && !llama_model_is_diffusion(trial.model)) {
    trial.settings.n_ubatch = 32;
  }
  Session session(trial, 2);
  session.Become(2);
  for (int round = 1; session.left() > 0; ++round) {
    const int most = round % 3 == 0 ? 24 : 1;
    const int own = session.has_memory()
                        ? std::min(session.Between(1, most), session.left())
                        : session.left();
    const auto others = [&] {
      return is_even ? own : session.Between(0, most);
    };
    session.AddOthers(0, others());
    session.AddOthers(1, others());
    session.AddOwn(own);
    session.AddOthers(3, others());
    session.Decode();
    if (round % 4 == 0) session.Truncate(std::array{0, 1, 3}[round / 4 % 3], 0);
  }
  return session.Finish();
}

Logits SharedCache(Trial trial) { return Crowd(trial, true); }
Logits OwnCaches(Trial trial) { return Crowd(trial, false); }

Logits Restored(Trial trial) {
  MakeSlots(trial, true);
  Session session(trial, 2);
  if (!session.has_memory()) return std::nullopt;
  session.Run(session.left() / 2, 50);
  session.Move(3, [&] {
    for (int i = 0; i < 4; ++i) {
      session.AddOthers(i % 2, 5);
      session.Decode();
    }
    session.Truncate(0, 0);
  });
  session.Run(session.left(), 50);
  return session.Finish();
}

// A prompt cache keeps what two requests have in common.
Logits Resent(Trial trial) {
  Session session(trial, 2);
  if (!session.has_memory()) return std::nullopt;
  const int common = session.left() / 3;
  session.AddOwn(common);
  session.AddOthers(0, common);
  session.Decode();
  session.Truncate(0, common);
  session.Run(session.left(), INT16_MAX);
  return session.Finish();
}

// Of each batch's drafts, the last few are wrong.
Logits Drafts(Trial trial) {
  trial.settings.n_rs_seq = 6;
  Session session(trial, 2);
  if (!session.has_memory()) return std::nullopt;
  while (session.left() > 0) {
    session.AddOwn(session.Between(1, 4));
    const int accepted = session.done();
    session.AddOthers(0, session.Between(0, 3));
    session.Decode();
    session.Truncate(0, accepted);
  }
  return session.Finish();
}

// A neighbour's keys, values and states are NaN. They share batches with ours,
// and its cells are ours in the end.
Logits Poisoned(Trial trial) {
  MakeSlots(trial, true);
  Session session(trial, 2);
  if (!session.has_memory()) return std::nullopt;
  session.Become(1);
  for (int round = 0; session.left() > 0; ++round) {
    if (round % 4 == 0) {
      session.Truncate(0, 0);
      session.AddNan(0);
      session.Decode();
    }
    const int count = std::min(session.Between(1, 20), session.left());
    session.AddOthers(0, count);
    session.AddOwn(count);
    session.Decode();
  }
  return session.Finish();
}

}  // namespace

absl::Span<const Way> AllWays() {
  static constexpr Way kWays[] = {
      {"prompt", Prompt},        {"tokens", Tokens},
      {"chunks", Chunks},        {"shared_cache", SharedCache},
      {"own_caches", OwnCaches}, {"restored", Restored},
      {"resent", Resent},        {"drafts", Drafts},
      {"poisoned", Poisoned}};
  return kWays;
}

}  // namespace narrowmm::llama_cpp
