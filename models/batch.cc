#include "narrowmm/models/batch.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/models/pooling.h"
#include "narrowmm/rowwise/pointwise.h"
#include "narrowmm/rowwise/rowwise.h"

namespace narrowmm::internal {
namespace {

// Rows start on cache lines, an odd number apart, so that a column spreads over
// all of the cache's sets.
template <typename T = float>
absl::StatusOr<MatrixView<T>> Shaped(Buffer& buffer, int64_t rows,
                                     int64_t cols) {
  constexpr int64_t kPerLine = kCacheLine / sizeof(T);
  const int64_t stride = (CeilDiv(cols, kPerLine) | 1) * kPerLine;
  NARROWMM_RETURN_IF_ERROR(buffer.Reserve(rows * stride * sizeof(T)));
  return MatrixView<T>(buffer.As<T>(), rows, cols, stride);
}

// `spare` is a row to unpack into.
absl::Status AddRow(const Embeddings& table, int64_t id, float* spare,
                    float* sum) {
  const float* row = spare;
  if (table.values.empty()) {
    NARROWMM_RETURN_IF_ERROR(table.packed.Unpack({spare, 1, table.width}, id));
  } else {
    row = &table.values[id * table.width];
  }
  std::transform(sum, sum + table.width, row, sum, std::plus<>());
  return absl::OkStatus();
}

}  // namespace

BatchRunner::BatchRunner(const EncoderModel& model, Isa isa)
    : model_(model), kernels_(*FindTable<EncoderKernels>(isa).kernels) {
  context_.set_isa(isa);
  context_.set_cold_weights(true);
}

absl::Status BatchRunner::Run(absl::Span<const TokenizedText> texts, Rows out,
                              Executor* executor) {
  context_.set_executor(executor);
  texts_ = texts;
  starts_.assign(1, 0);
  for (const TokenizedText& text : texts) {
    starts_.push_back(starts_.back() +
                      static_cast<int64_t>(text.tokens.size()));
  }
  const int64_t width = model_.width;
  NARROWMM_ASSIGN_OR_RETURN(Rows states,
                            Shaped(states_, starts_.back(), width));
  NARROWMM_RETURN_IF_ERROR(LookUp(states));

  const EncoderConfig& config = model_.config;
  const bool pools_first_token =
      config.pools_prompt && config.poolings == std::vector{Pooling::kFirst};
  for (const EncoderLayer& layer : model_.layers) {
    // No other token's last state would be looked at.
    const bool first_only =
        pools_first_token && &layer == &model_.layers.back();
    NARROWMM_ASSIGN_OR_RETURN(const Rows projections,
                              Shaped(projections_, states.rows(), 3 * width));
    NARROWMM_RETURN_IF_ERROR(
        Multiply(states, layer.queries_keys_values, projections));
    NARROWMM_RETURN_IF_ERROR(Attend(projections, first_only));
    Rows mixed = projections.Cols(0, width);
    if (first_only) {
      mixed = KeepFirstTokens(mixed);
      states = KeepFirstTokens(states);
      std::iota(starts_.begin(), starts_.end(), 0);
    }
    NARROWMM_RETURN_IF_ERROR(FeedForward(layer, mixed, states));
  }
  return Finish(states, out);
}

absl::Status BatchRunner::LookUp(Rows states) {
  const Architecture& architecture = *model_.config.architecture;
  const int64_t padding = model_.config.padding_token;
  NARROWMM_ASSIGN_OR_RETURN(const Rows spare,
                            Shaped(scratch_, 1, model_.width));
  int64_t row = 0;
  for (const TokenizedText& text : texts_) {
    int64_t next = architecture.counts_from_padding ? padding + 1 : 0;
    for (size_t i = 0; i < text.tokens.size(); ++i) {
      float* const sum = states.row(row++);
      std::fill_n(sum, model_.width, 0.0f);
      const int64_t token = text.tokens[i];
      NARROWMM_RETURN_IF_ERROR(AddRow(model_.words, token, spare.data(), sum));
      if (architecture.has_types) {
        const bool is_typed = architecture.takes_types && !text.types.empty();
        NARROWMM_RETURN_IF_ERROR(AddRow(
            model_.types, is_typed ? text.types[i] : 0, spare.data(), sum));
      }
      const bool is_skipped =
          architecture.counts_from_padding && token == padding;
      NARROWMM_RETURN_IF_ERROR(AddRow(
          model_.positions, is_skipped ? padding : next++, spare.data(), sum));
    }
  }
  return Normalize(model_.embedding_norm, states);
}

// The results replace the queries.
absl::Status BatchRunner::Attend(Rows projections, bool first_only) {
  const int64_t width = model_.width;
  const int64_t heads = model_.config.heads;
  const int64_t head_size = width / heads;
  int64_t longest = 0;
  int64_t scores = 0;
  for (size_t i = 0; i < texts_.size(); ++i) {
    const int64_t tokens = starts_[i + 1] - starts_[i];
    longest = std::max(longest, tokens);
    scores += tokens * RoundUp(first_only ? 1 : tokens, 16);
  }
  Call call(&context_);
  const int workers = call.Workers(static_cast<double>(scores * width) / 8);
  NARROWMM_ASSIGN_OR_RETURN(
      const Rows scratch,
      Shaped(scratch_, workers, SelfAttentionScratch(longest, head_size)));
  const float scale = kLog2OfE / std::sqrt(static_cast<float>(head_size));
  const int64_t tasks = static_cast<int64_t>(texts_.size()) * heads;
  call.Run(workers, tasks, [&](int worker, int64_t task) {
    const Rows own = TextRows(projections, task / heads);
    const int64_t head = task % heads;
    float* const queries = own.data() + head * head_size;
    const float* const bias =
        model_.relative_bias.empty()
            ? nullptr
            : &model_.relative_bias[head * RelativeBiasSize(model_.max_tokens) +
                                    model_.max_tokens];
    kernels_.attend({first_only ? 1 : own.rows(), own.rows(), head_size,
                     queries, queries + width, queries + 2 * width,
                     own.stride(), scale, bias, scratch.row(worker)});
  });
  return absl::OkStatus();
}

BatchRunner::Rows BatchRunner::KeepFirstTokens(Rows rows) const {
  const auto count = static_cast<int64_t>(texts_.size());
  for (int64_t i = 0; i < count; ++i) {
    std::memmove(rows.row(i), rows.row(starts_[i]),
                 rows.cols() * sizeof(float));
  }
  return rows.Rows(0, count);
}

absl::Status BatchRunner::FeedForward(const EncoderLayer& layer, Rows mixed,
                                      Rows states) {
  Epilogue adding;
  adding.beta = 1;
  Epilogue activating;
  activating.activation = model_.config.activation;

  NARROWMM_RETURN_IF_ERROR(
      Multiply(mixed, layer.attention_out, states, adding));
  NARROWMM_RETURN_IF_ERROR(Normalize(layer.attention_norm, states));
  NARROWMM_ASSIGN_OR_RETURN(
      const Rows hidden,
      Shaped(projections_, states.rows(), layer.up.outputs()));
  NARROWMM_RETURN_IF_ERROR(Multiply(states, layer.up, hidden, activating));
  NARROWMM_RETURN_IF_ERROR(Multiply(hidden, layer.down, states, adding));
  return Normalize(layer.output_norm, states);
}

absl::Status BatchRunner::Finish(Rows states, Rows out) {
  const EncoderConfig& config = model_.config;
  const auto parts = static_cast<int64_t>(config.poolings.size());
  NARROWMM_ASSIGN_OR_RETURN(
      Rows vectors, Shaped(projections_, out.rows(), parts * model_.width));
  for (int64_t i = 0; i < out.rows(); ++i) {
    for (int64_t part = 0; part < parts; ++part) {
      Pool(config.poolings[part], TextRows(states, i),
           config.pools_prompt ? 0 : texts_[i].prompt_tokens,
           &vectors(i, part * model_.width));
    }
  }
  for (const HeadStep& step : model_.head) {
    if (!step.dense.has_value()) {
      NARROWMM_RETURN_IF_ERROR(
          L2Norm(vectors, vectors, {{}, {}, /*epsilon=*/1e-12f}, &context_));
      continue;
    }
    std::swap(states_, projections_);
    NARROWMM_ASSIGN_OR_RETURN(const Rows next, Shaped(projections_, out.rows(),
                                                      step.dense->outputs()));
    NARROWMM_RETURN_IF_ERROR(MultiplyAndActivate(
        std::exchange(vectors, next), *step.dense, step.activation, next));
  }
  for (int64_t i = 0; i < out.rows(); ++i) {
    std::copy_n(vectors.row(i), out.cols(), out.row(i));
  }
  return absl::OkStatus();
}

absl::Status BatchRunner::MultiplyAndActivate(Rows x, const Linear& dense,
                                              HeadActivation activation,
                                              Rows y) {
  Epilogue epilogue;
  if (activation == HeadActivation::kRelu) epilogue.min = 0;
  if (activation == HeadActivation::kGelu) {
    epilogue.activation = Activation::kGelu;
  }
  NARROWMM_RETURN_IF_ERROR(Multiply(x, dense, y, epilogue));
  switch (activation) {
    case HeadActivation::kTanh:
      return Apply(Function::kTanh, y, y, &context_);
    case HeadActivation::kSigmoid:
      return Apply(Function::kSigmoid, y, y, &context_);
    default:
      return absl::OkStatus();
  }
}

absl::Status BatchRunner::Multiply(Rows x, const Linear& linear, Rows y,
                                   const Epilogue& epilogue) {
  MatMulOptions options = {epilogue};
  if (linear.is_rotated) {
    NARROWMM_ASSIGN_OR_RETURN(const auto rotated, RotateAndQuantize(x));
    options.epilogue.bias = linear.bias;
    return MatMul(rotated, linear.parts[0], y, options, &context_);
  }
  int64_t first = 0;
  for (const DenseWeights& part : linear.parts) {
    options.epilogue.bias =
        absl::MakeConstSpan(linear.bias).subspan(first, part.rows());
    NARROWMM_RETURN_IF_ERROR(MatMul(MatrixView<const float>(x), part,
                                    y.Cols(first, part.rows()), options,
                                    &context_));
    first += part.rows();
  }
  return absl::OkStatus();
}

absl::StatusOr<QuantizedActivations> BatchRunner::RotateAndQuantize(Rows x) {
  const int64_t size = RotatedSize(x.cols());
  Call call(&context_);
  const int workers = call.Workers(static_cast<double>(x.rows() * size));
  NARROWMM_ASSIGN_OR_RETURN(const Rows staging,
                            Shaped(scratch_, workers, size));
  NARROWMM_ASSIGN_OR_RETURN(const auto codes,
                            Shaped<int8_t>(codes_, x.rows(), size));
  scales_.resize(x.rows());
  constexpr int64_t kTaskRows = 16;
  call.Run(workers, CeilDiv(x.rows(), kTaskRows),
           [&](int worker, int64_t task) {
             const int64_t end = Least((task + 1) * kTaskRows, x.rows());
             for (int64_t r = task * kTaskRows; r < end; ++r) {
               scales_[r] = kernels_.rotate_and_quantize(
                   x.row(r), x.cols(), staging.row(worker), codes.row(r));
             }
           });
  return QuantizedActivations::View(codes, kWholeRow,
                                    {scales_.data(), x.rows(), 1});
}

absl::Status BatchRunner::Normalize(const Norm& norm, Rows states) {
  return LayerNorm(states, states,
                   {norm.gains, norm.bias, model_.config.epsilon}, &context_);
}

}  // namespace narrowmm::internal
