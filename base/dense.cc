#include "narrowmm/base/dense.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "narrowmm/base/call.h"
#include "narrowmm/base/status.h"

namespace narrowmm::internal {
namespace {

// A block of packed activations stays in L2 while the weights stream past it.
constexpr int64_t kBlockBytes = int64_t{384} << 10;
// But it has enough rows that streaming the weights from DRAM keeps up.
constexpr int64_t kLeastBlockRows = 64;
// Weights this small stay in L2 themselves, so a block may as well fit in L1.
constexpr int64_t kSmallWeightBytes = int64_t{192} << 10;
constexpr int64_t kSmallBlockBytes = int64_t{24} << 10;
// The weights that each tile of a block visits before the next tile does.
constexpr int64_t kGroupBytes = int64_t{16} << 10;
// The matrix unit takes weights faster than L3 gives them, and is slow to set
// up for a tile. Every CPU that has one has 2 MiB of L2.
constexpr int64_t kAmxBlockBytes = int64_t{1100} << 10;
constexpr int64_t kAmxGroupBytes = int64_t{128} << 10;
// Tasks are cut at multiples of the widest tile.
constexpr int64_t kTaskCols = 4 * kPanelCols;
// More tasks than workers, so that one slow thread does not hold up the rest.
constexpr int64_t kTasksPerWorker = 8;

// Rows are cut into tiles and tiles into blocks, both evenly. A task is one
// block against one slice of the columns. Each worker packs the blocks that it
// needs for itself, which spares a barrier and leaves them in its own cache.
class Plan {
 public:
  Plan(const DenseJob& job, const Context* context)
      : job_(job),
        tiles_(CeilDiv(job.rows, job.tiling.rows)),
        tile_rows_(job.rows, tiles_) {
    const Tiling& tiling = job.tiling;
    // The extra byte keeps a tile from being empty when K is 0.
    tile_bytes_ = RoundUp(
        Least(job.rows, tiling.rows) * tiling.row_bytes + tiling.tile_bytes + 1,
        kCacheLine);
    const int64_t stride = job.weights.view().stride;
    const int64_t block_bytes = tiling.on_amx ? kAmxBlockBytes : kBlockBytes;
    block_tiles_ =
        Least(tiles_, job.weights.count() * stride <= kSmallWeightBytes
                          ? Most(kSmallBlockBytes / tile_bytes_, 1)
                          : Most(block_bytes / tile_bytes_,
                                 CeilDiv(kLeastBlockRows, tiling.rows)));
    blocks_ = CeilDiv(tiles_, block_tiles_);

    // A line of weights costs about a cycle a row, and a few to fetch.
    const int64_t lines =
        CeilDiv(Size(job.cols), kPanelCols) * (stride / kCacheLine);
    workers_ = CountWorkers(context, static_cast<double>(lines) *
                                         static_cast<double>(job.rows + 3));
    if (workers_ == 1) return;
    const int64_t wanted = workers_ * kTasksPerWorker;
    slices_ = Least(CeilDiv(wanted, blocks_), TaskColumns());
    blocks_ = std::clamp(CeilDiv(wanted, slices_), blocks_, tiles_);
  }

  int workers() const { return workers_; }
  int64_t blocks() const { return blocks_; }
  int64_t slices() const { return slices_; }

  int64_t WorkerBytes() const {
    return block_tiles_ * tile_bytes_ +
           RoundUp(job_.tiling.staging_bytes, kCacheLine);
  }

  int64_t SpareBytes() const { return blocks_ == 1 ? 0 : tile_bytes_; }

  void Pack(int64_t block, std::byte* scratch, PackTile pack) const {
    const Range tiles = EvenParts(tiles_, blocks_)[block];
    for (int64_t t = 0; t < Size(tiles); ++t) {
      pack(tile_rows_[tiles.begin + t], scratch + t * tile_bytes_,
           scratch + block_tiles_ * tile_bytes_);
    }
  }

  void Compute(int64_t block, Range slice, const std::byte* scratch,
               ComputeTile compute) const {
    const Range tiles = EvenParts(tiles_, blocks_)[block];
    const auto share = static_cast<int>(kWholeShare / Size(tiles));
    const int64_t group_bytes =
        job_.tiling.on_amx ? kAmxGroupBytes : kGroupBytes;
    const int64_t group =
        Size(tiles) == 1
            ? Size(slice)
            : CeilDiv(group_bytes, job_.weights.view().stride) * kPanelCols;
    for (int64_t col = slice.begin; col < slice.end; col += group) {
      const Range cols = {Most(col, job_.cols.begin),
                          Least(col + group, slice.end)};
      for (int64_t t = 0; t < Size(tiles); ++t) {
        const Range rows = tile_rows_[tiles.begin + t];
        compute({scratch + t * tile_bytes_, rows.begin,
                 static_cast<int>(Size(rows)), cols, static_cast<int>(t),
                 share});
      }
    }
  }

  Range SliceCols(int64_t slice) const {
    const Range units = EvenParts(TaskColumns(), slices_)[slice];
    return {Origin() + units.begin * kTaskCols,
            Least(Origin() + units.end * kTaskCols, job_.cols.end)};
  }

 private:
  // Where the first panel starts.
  int64_t Origin() const { return job_.cols.begin / kPanelCols * kPanelCols; }

  int64_t TaskColumns() const {
    return CeilDiv(job_.cols.end - Origin(), kTaskCols);
  }

  const DenseJob& job_;
  int64_t tiles_;
  EvenParts tile_rows_;
  int64_t tile_bytes_;
  int64_t block_tiles_;  // The most in a block.
  int64_t blocks_;
  int64_t slices_ = 1;
  int workers_;
};

absl::Status CheckRows(const char* name, int64_t first, int64_t count,
                       const PackedPanels& weights) {
  if (first >= 0 && count >= 0 && first <= weights.rows() - count) {
    return absl::OkStatus();
  }
  return Invalid(count, " ", name, " from ", first,
                 " on do not lie within the ", weights.rows(),
                 " that the weights have");
}

absl::Status CheckCols(const Operand& matrix, const PackedPanels& weights) {
  if (matrix.cols == weights.cols()) return absl::OkStatus();
  return Invalid(matrix.name, " has ", matrix.cols,
                 " columns but the weights have ", weights.cols());
}

}  // namespace

absl::StatusOr<Range> CheckProduct(const Operand& x,
                                   const PackedPanels& weights,
                                   const Operand& y,
                                   std::optional<ChannelRange> channels) {
  const auto [first, count] =
      channels.value_or(ChannelRange{0, weights.rows()});
  NARROWMM_RETURN_IF_ERROR(CheckOperands(y, {x}));
  NARROWMM_RETURN_IF_ERROR(CheckCols(x, weights));
  NARROWMM_RETURN_IF_ERROR(CheckRows("channels", first, count, weights));
  NARROWMM_RETURN_IF_ERROR(CheckShape(y, x.rows, count));
  return Range{first, first + count};
}

absl::StatusOr<Output> CheckedOutput(const Operand& x,
                                     const PackedPanels& weights,
                                     MatrixView<float> y,
                                     const Epilogue& epilogue,
                                     std::optional<ChannelRange> channels) {
  NARROWMM_ASSIGN_OR_RETURN(const Range cols,
                            CheckProduct(x, weights, {"y", y}, channels));
  if (!epilogue.bias.empty()) {
    const Operand bias("bias", epilogue.bias);
    NARROWMM_RETURN_IF_ERROR(CheckOptional(bias, y.cols(), "output channels"));
    NARROWMM_RETURN_IF_ERROR(CheckOperands({"y", y}, {bias}));
  }
  NARROWMM_RETURN_IF_ERROR(CheckClamp(epilogue.min, epilogue.max));
  return Output{
      y.data(),       y.stride(),
      cols.begin,     epilogue.bias.empty() ? nullptr : epilogue.bias.data(),
      epilogue.alpha, epilogue.beta,
      epilogue.min,   epilogue.max};
}

absl::Status RunDense(const DenseJob& job, Context* context, PackTile pack,
                      ComputeTile compute) {
  if (job.rows == 0 || Size(job.cols) == 0) return absl::OkStatus();
  const Plan plan(job, context);
  return Call(context).RunPrepared(
      plan.workers(), plan.WorkerBytes(), plan.blocks(), plan.slices(),
      [&](std::byte* scratch, int64_t block) {
        plan.Pack(block, scratch, pack);
      },
      [&](const std::byte* scratch, int64_t block, int64_t slice) {
        plan.Compute(block, plan.SliceCols(slice), scratch, compute);
      });
}

absl::StatusOr<size_t> DenseScratchBytes(const PackedPanels& weights,
                                         int64_t rows,
                                         std::initializer_list<Tiling> tilings,
                                         const Context* context) {
  NARROWMM_RETURN_IF_ERROR(CheckSizes("x", rows, weights.cols()));
  if (rows == 0 || weights.rows() == 0) return 0;
  size_t most = 0;
  for (const Tiling& tiling : tilings) {
    const DenseJob job = {weights, rows, {0, weights.rows()}, tiling};
    const Plan plan(job, context);
    // A block is whole tiles, so one of a smaller tiling can be a tile larger.
    most = std::max(
        most, Call::PreparedBytes(plan.workers(),
                                  plan.WorkerBytes() + plan.SpareBytes()));
  }
  return WithAlignmentSlack(most);
}

absl::Status CheckUnpack(const PackedPanels& weights, int64_t first_row,
                         const Operand& out) {
  NARROWMM_RETURN_IF_ERROR(CheckMatrix(out));
  NARROWMM_RETURN_IF_ERROR(CheckCols(out, weights));
  return CheckRows("rows", first_row, out.rows, weights);
}

}  // namespace narrowmm::internal
