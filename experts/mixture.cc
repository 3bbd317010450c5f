// Each task is a plain product on one thread: a few rows, gathered into the
// worker's scratch, against some channels of one expert.

#include "narrowmm/experts/mixture.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "narrowmm/base/status.h"
#include "narrowmm/experts/schedule.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/packed_bytes.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {
namespace {

// What some experts ask of a call's threads and scratch. The scratch holds the
// schedule, and for each worker rows of x, rows of y and its products' scratch.
class Needs {
 public:
  Needs(const Mixture& mixture, int64_t rows, const Context& alone)
      : mixture_(mixture), alone_(alone), size_{mixture.count(), rows, {}, 0} {}

  // Counts in an expert, for these channels of it.
  absl::Status Add(int64_t index, Range cols) {
    const AnyWeights expert = mixture_[index];
    NARROWMM_ASSIGN_OR_RETURN(
        const size_t bytes, expert.ScratchBytes(task_rows(), nullptr, &alone_));
    product_bytes_ = Most(product_bytes_, RoundUp(bytes, kCacheLine));
    depth_ = Most(depth_, expert.cols);
    if (Size(cols) > Size(size_.cols)) size_.cols = cols;
    size_.weight_bytes =
        Most(size_.weight_bytes,
             CeilDiv(expert.bytes.size(), Most(expert.rows, 1)) * Size(cols));
    return absl::OkStatus();
  }

  const MixtureSize& size() const { return size_; }
  int Workers(const Context* context) const {
    return CountWorkers(Concurrency(context), IsShared(context),
                        MixtureCycles(size_));
  }

  int64_t x_bytes() const { return InputRows::MostBytes(task_rows(), depth_); }
  int64_t y_bytes() const {
    return RoundUp(task_rows() * Size(size_.cols) * int64_t{sizeof(float)},
                   kCacheLine);
  }
  int64_t product_bytes() const { return product_bytes_; }
  // Where that worker's scratch starts.
  int64_t OffsetOf(int worker, int workers) const {
    return Schedule::Bytes(size_, workers) +
           worker * (x_bytes() + y_bytes() + product_bytes_);
  }
  int64_t Bytes(int workers) const { return OffsetOf(workers, workers); }

 private:
  int64_t task_rows() const { return Least(size_.rows, kMostTaskRows); }

  const Mixture& mixture_;
  const Context& alone_;
  MixtureSize size_;
  int64_t depth_ = 0;
  int64_t product_bytes_ = 0;
};

Context Alone(Isa isa) {
  Context context;
  context.set_isa(isa);
  context.set_cold_weights(true);
  return context;
}

// The options' channels, as far as an expert with that many has them.
Range ChannelsOf(const MatMulOptions& options, int64_t rows) {
  const auto [first, count] = options.channels.value_or(ChannelRange{0, rows});
  const int64_t begin = std::clamp<int64_t>(first, 0, rows);
  return {begin, begin + std::clamp<int64_t>(count, 0, rows - begin)};
}

absl::Status Multiply(const AnyWeights& expert, const InputRows& x,
                      OutputView y, const MatMulOptions& options,
                      Context& context) {
  if (!x.quantized()) return expert.Multiply(x.values, y, options, &context);
  NARROWMM_ASSIGN_OR_RETURN(
      const QuantizedActivations view,
      QuantizedActivations::View(x.codes, x.block, x.scales, x.offsets));
  return expert.Multiply(std::cref(view), y, options, &context);
}

class MixtureProduct {
 public:
  MixtureProduct(const InputRows& x, const Mixture& mixture,
                 MatrixView<const int32_t> chosen, OutputView y)
      : x_(x),
        mixture_(mixture),
        chosen_(chosen),
        y_(y),
        epilogue_(mixture.options().epilogue) {}

  absl::Status CheckOperands(const Call& call) const {
    const Operand bias("bias", epilogue_.bias);
    const Operand chosen("chosen", chosen_);
    const Operand x =
        x_.quantized() ? Operand("x", x_.codes) : Operand("x", x_.values);
    const Operand scales("x's scales", x_.scales);
    const Operand offsets("x's offsets", x_.offsets);
    NARROWMM_RETURN_IF_ERROR(
        internal::CheckOperands({"y", y_}, {x, scales, offsets, chosen, bias}));
    NARROWMM_RETURN_IF_ERROR(
        CheckShape({"y", y_}, chosen.rows * chosen.cols, y_.cols()));
    if (x_.rows() != chosen.rows && x_.rows() != y_.rows()) {
      return Invalid("x has ", x_.rows(), " rows, but chosen is ", chosen.rows,
                     "x", chosen.cols, " and needs ", chosen.rows, " or ",
                     y_.rows());
    }
    NARROWMM_RETURN_IF_ERROR(CheckSizes("bias", mixture_.count(), y_.cols()));
    NARROWMM_RETURN_IF_ERROR(CheckOptional(bias, mixture_.count() * y_.cols(),
                                           "output channels of all experts"));
    return call.CheckScratch({x, scales, offsets, {"y", y_}, chosen, bias});
  }

  // After this no task can fail.
  absl::Status CheckChosen(const Call& call, Context& alone,
                           Needs& needs) const {
    absl::string_view checked_header;
    for (int64_t m = 0; m < chosen_.rows() && !chosen_.empty(); ++m) {
      for (int64_t c = 0; c < chosen_.cols(); ++c) {
        const int64_t index = chosen_(m, c);
        if (index < 0 || index >= mixture_.count()) {
          return Invalid("chosen has ", index, " at row ", m, ", column ", c,
                         ", but there are ", mixture_.count(), " experts");
        }
        const absl::string_view bytes = mixture_[index].bytes;
        NARROWMM_RETURN_IF_ERROR(call.CheckScratch({{"an expert", bytes}}));
        // Weights with one header have one shape and format.
        const absl::string_view header = bytes.substr(0, kPackedHeaderBytes);
        if (!header.empty() && header == checked_header) continue;
        NARROWMM_RETURN_IF_ERROR(CheckExpert(index, alone, needs));
        checked_header = header;
      }
    }
    return absl::OkStatus();
  }

  absl::Status RunTask(const ExpertTask& task, const Needs& needs,
                       std::byte* scratch, Isa isa) const {
    Context alone = Alone(isa);
    alone.set_scratch(absl::MakeSpan(
        scratch + needs.x_bytes() + needs.y_bytes(), needs.product_bytes()));
    const int64_t first = task.cols.begin - needs.size().cols.begin;
    const int64_t width = Size(task.cols);
    const AnyWeights expert = mixture_[task.expert];
    MatMulOptions options = mixture_.options();
    options.channels = {task.cols.begin, width};
    if (!epilogue_.bias.empty()) {
      options.epilogue.bias =
          epilogue_.bias.subspan(task.expert * y_.cols() + first, width);
    }
    const OutputView y = y_.Cols(first, width);
    if (task.row_count == 1) {
      return Multiply(expert, x_.Rows(*task.rows / uses(), 1),
                      y.Rows(*task.rows, 1), options, alone);
    }

    const InputRows in = x_.Gather(task.rows, task.row_count, uses(), scratch);
    const OutputView out =
        y.Over(scratch + needs.x_bytes(), task.row_count, width, width);
    for (int64_t r = 0; r < task.row_count && epilogue_.beta != 0; ++r) {
      std::copy_n(y.row(task.rows[r]), y.row_bytes(), out.row(r));
    }
    NARROWMM_RETURN_IF_ERROR(Multiply(expert, in, out, options, alone));
    for (int64_t r = 0; r < task.row_count; ++r) {
      std::copy_n(out.row(r), y.row_bytes(), y.row(task.rows[r]));
    }
    return absl::OkStatus();
  }

 private:
  // How many rows of y have one row of x.
  int64_t uses() const { return x_.rows() == y_.rows() ? 1 : chosen_.cols(); }

  absl::Status CheckExpert(int64_t index, Context& alone, Needs& needs) const {
    const AnyWeights expert = mixture_[index];
    MatMulOptions options = mixture_.options();
    const int64_t cols =
        options.channels ? options.channels->count : expert.rows;
    if (expert.cols != x_.cols() || cols != y_.cols()) {
      return Invalid("expert ", index, " takes ", expert.cols,
                     " columns and gives ", cols, ", but x has ", x_.cols(),
                     " and y has ", y_.cols());
    }
    // A product of no rows checks the rest.
    options.epilogue.bias = {};
    NARROWMM_RETURN_IF_ERROR(
        Multiply(expert, x_.Rows(0, 0), y_.Rows(0, 0), options, alone));
    return needs.Add(index, ChannelsOf(options, expert.rows));
  }

  const InputRows& x_;
  const Mixture& mixture_;
  MatrixView<const int32_t> chosen_;
  OutputView y_;
  const Epilogue& epilogue_;
};

}  // namespace

absl::Status MultiplyMixture(const InputRows& x, const Mixture& mixture,
                             MatrixView<const int32_t> chosen, OutputView y,
                             Context* context) {
  Call call(context, Call::kShareable);
  NARROWMM_ASSIGN_OR_RETURN(const Isa isa, call.CheckedIsa());
  const MixtureProduct product(x, mixture, chosen, y);
  NARROWMM_RETURN_IF_ERROR(product.CheckOperands(call));
  Context alone = Alone(isa);
  Needs needs(mixture, y.rows(), alone);
  NARROWMM_RETURN_IF_ERROR(product.CheckChosen(call, alone, needs));
  if (y.empty()) return absl::OkStatus();

  const int workers = needs.Workers(context);
  NARROWMM_ASSIGN_OR_RETURN(std::byte* const scratch,
                            call.Scratch(needs.Bytes(workers)));
  const Schedule schedule(needs.size(), workers, scratch);
  call.RunFirst(
      1, 1, [&](int /*worker*/, int64_t /*task*/) { schedule.Fill(chosen); });
  if (call.IsFirstPhase()) return absl::OkStatus();

  absl::Status first_error;
  std::atomic<bool> failed = false;
  call.Run(workers, schedule.count(), [&](int worker, int64_t i) {
    const absl::Status status = product.RunTask(
        schedule[i], needs, scratch + needs.OffsetOf(worker, workers), isa);
    if (!status.ok() && !failed.exchange(true)) first_error = status;
  });
  return first_error;
}

absl::StatusOr<size_t> MixtureScratchBytes(int64_t rows, const Mixture& mixture,
                                           const Context* context) {
  // The count of workers must round as the call's does.
  const FloatMode mode;
  NARROWMM_RETURN_IF_ERROR(CheckSizes("y", rows, 1));
  NARROWMM_ASSIGN_OR_RETURN(const Isa isa, ChooseIsa(context));
  const Context alone = Alone(isa);
  Needs needs(mixture, rows, alone);
  for (int64_t expert = 0; expert < mixture.count(); ++expert) {
    NARROWMM_RETURN_IF_ERROR(
        needs.Add(expert, ChannelsOf(mixture.options(), mixture[expert].rows)));
  }
  return LentBytes(needs.Bytes(needs.Workers(context)));
}

}  // namespace narrowmm::internal
