#include "narrowmm/models/encoder.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/models/batch.h"
#include "narrowmm/models/crew.h"
#include "narrowmm/models/model.h"

namespace narrowmm {
namespace {

using internal::EncoderModel;

// Texts go through the layers together, with no padding, until they have this
// many tokens. More would push the activations out of the cache.
constexpr int64_t kBatchTokens = 192;
// A small job has smaller batches, so that each thread gets one. With fewer
// tokens than this, they would wait on the weights.
constexpr int64_t kLeastBatchTokens = 64;
// About the most threads that one batch gains from.
constexpr int kMostThreadsForBatch = 8;

absl::Status CheckIds(const char* what, absl::Span<const int32_t> ids,
                      int64_t count) {
  for (const int32_t id : ids) {
    if (id < 0 || id >= count) {
      return Invalid("it has the ", what, " ", id,
                     ", and the model's are from 0 to ", count - 1);
    }
  }
  return absl::OkStatus();
}

absl::Status Check(const EncoderModel& model, const TokenizedText& text) {
  const auto size = static_cast<int64_t>(text.tokens.size());
  if (size == 0 || size > model.max_tokens) {
    return Invalid("it has ", size, " tokens, and the model takes from 1 to ",
                   model.max_tokens);
  }
  if (!text.types.empty() && text.types.size() != text.tokens.size()) {
    return Invalid("it has ", size, " tokens, but ", text.types.size(),
                   " types");
  }
  if (text.prompt_tokens < 0) {
    return Invalid("its prompt has ", text.prompt_tokens, " tokens");
  }
  NARROWMM_RETURN_IF_ERROR(CheckIds("token", text.tokens, model.words.rows()));
  if (!model.config.architecture->takes_types) return absl::OkStatus();
  return CheckIds("type", text.types, model.types.rows());
}

struct Batch {
  int64_t first;
  int64_t texts;
  int64_t tokens;
};

// The longest come first, so that the threads end at about the same time.
std::vector<Batch> Divide(absl::Span<const TokenizedText> texts, int threads) {
  int64_t tokens = 0;
  for (const TokenizedText& text : texts) {
    tokens += static_cast<int64_t>(text.tokens.size());
  }
  const int64_t enough =
      std::clamp(tokens / threads, kLeastBatchTokens, kBatchTokens);
  std::vector<Batch> batches;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (batches.empty() || batches.back().tokens >= enough) {
      batches.push_back({static_cast<int64_t>(i), 0, 0});
    }
    batches.back().texts += 1;
    batches.back().tokens += static_cast<int64_t>(texts[i].tokens.size());
  }
  std::sort(batches.begin(), batches.end(),
            [](const Batch& a, const Batch& b) { return a.tokens > b.tokens; });
  return batches;
}

absl::Status EncodeChecked(internal::Call& call, const EncoderModel& model,
                           absl::Span<const TokenizedText> texts,
                           MatrixView<float> out) {
  NARROWMM_ASSIGN_OR_RETURN(const Isa isa, call.CheckedIsa());
  const int threads = internal::Concurrency(call.context());
  const std::vector<Batch> batches = Divide(texts, threads);
  const auto count = static_cast<int64_t>(batches.size());

  // A thread that has a batch to itself never waits for another. If a last
  // round would leave most threads idle, its batches take all of them in turn.
  const int64_t left_over = count % threads;
  const bool shares = count < int64_t{8} * threads &&
                      2 * left_over <= std::min(threads, kMostThreadsForBatch);
  const int64_t apart = shares ? count - left_over : count;
  const auto workers = static_cast<int>(std::clamp<int64_t>(apart, 1, threads));
  std::vector<internal::BatchRunner> runners;
  runners.reserve(workers);
  for (int i = 0; i < workers; ++i) runners.emplace_back(model, isa);
  std::vector<absl::Status> statuses(runners.size());
  const auto run = [&](int worker, int64_t i, Executor* executor) {
    if (!statuses[worker].ok()) return;
    const Batch& batch = batches[i];
    statuses[worker] = internal::CatchOutOfMemory([&] {
      return runners[worker].Run(texts.subspan(batch.first, batch.texts),
                                 out.Rows(batch.first, batch.texts), executor);
    });
  };
  call.Run(workers, apart,
           [&](int worker, int64_t i) { run(worker, i, nullptr); });
  if (apart < count) {
    internal::RunWithCrew(*call.context()->executor(), [&](Executor* crew) {
      const internal::FloatMode mode;
      for (int64_t i = apart; i < count; ++i) run(0, i, crew);
    });
  }
  for (const absl::Status& status : statuses) NARROWMM_RETURN_IF_ERROR(status);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Encoder> Encoder::Load(const std::string& folder,
                                      const EncoderOptions& options,
                                      Context* context) {
  const internal::FloatMode mode;
  return internal::CatchOutOfMemory([&]() -> absl::StatusOr<Encoder> {
    NARROWMM_ASSIGN_OR_RETURN(EncoderModel model,
                              internal::LoadEncoder(folder, options, context));
    return Encoder(std::make_shared<EncoderModel>(std::move(model)));
  });
}

absl::Status Encoder::Encode(absl::Span<const TokenizedText> texts,
                             MatrixView<float> out, Context* context) const {
  internal::Call call(context);
  return internal::CatchOutOfMemory([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(internal::CheckShape(
        {"out", out}, static_cast<int64_t>(texts.size()), dimensions()));
    for (size_t i = 0; i < texts.size(); ++i) {
      if (const absl::Status status = Check(*model_, texts[i]); !status.ok()) {
        return About(absl::StrCat("text ", i + 1), status);
      }
    }
    return EncodeChecked(call, *model_, texts, out);
  });
}

int64_t Encoder::dimensions() const { return model_->dimensions; }
int64_t Encoder::max_tokens() const { return model_->max_tokens; }
int64_t Encoder::token_limit() const {
  return std::min(model_->config.token_limit, max_tokens());
}
const std::vector<std::string>& Encoder::paths() const { return model_->paths; }

}  // namespace narrowmm
