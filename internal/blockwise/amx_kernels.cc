// The macro-kernel on the matrix unit, for every codec. The unit gives each
// segment's S, and the f32 arithmetic stays on vectors.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "narrowmm/internal/blockwise/macro_kernel-inl.h"
#include "narrowmm/internal/dense/amx-inl.h"

NARROWMM_BEGIN_KERNELS

// See VectorUnit. A micro-tile is one register of sums, so that its products
// stay in vector registers.
class AmxUnit : private MatrixRegisters {
 public:
  static constexpr int kRows = 16;
  static constexpr int kVectors = 1;
  static constexpr int kMicroPanels = 8;
  static constexpr int kDigits = 1;
  static constexpr int kRun = kLongRun;
  static constexpr int64_t kCols = kChunkCols;
  static constexpr int64_t kSegmentBytes =
      kExpandedHeaderBytes + kRun * kPanelCols;
  static constexpr int64_t kChunkBytes = kChunkCols / kRun * kSegmentBytes;
  static constexpr auto kPackRow = PackRuns<kRun>;

  // The unit cannot start its sums at Terms::start, so the codes are centred.
  static NARROWMM_INLINE BlockForm Expand(const BlockArgs& args,
                                          const std::byte* panel, Range chunk,
                                          bool /*may_fuse*/, std::byte* to) {
    args.expand(args, panel, chunk, to);
    if (args.layout.centre == 0) return args.layout.form;
    const __m512i centre =
        _mm512_set1_epi8(static_cast<char>(args.layout.centre));
    for (int64_t k = 0; k < Size(chunk); k += kRun, to += kSegmentBytes) {
      Unrolled<kRun * kPanelCols / kCacheLine>([&](int64_t i) NARROWMM_LAMBDA {
        std::byte* const codes = to + kExpandedHeaderBytes + i * kCacheLine;
        StoreWords(codes, Ints(_mm512_sub_epi8(Raw(LoadWords(codes)), centre)));
      });
    }
    return args.layout.form;
  }

  NARROWMM_INLINE void Add(const BlockArgs& /*args*/, const Chunk& chunk,
                           int64_t first_col, const std::byte* x, int rows,
                           F32 (*products)[kVectors]) {
    if (chunk.cols == 0) return;
    if (rows != rows_) Reshape(rows);
    WithForm(chunk.form, [&](auto form) NARROWMM_LAMBDA {
      WithHeight<kRows>(rows, [&](auto height) NARROWMM_LAMBDA {
        AddToMicroTile<decltype(form)::value, decltype(height)::value>(
            chunk, first_col, x, products);
      });
    });
  }

 private:
  // Registers 0 and 1 hold sums, 2 and 3 codes, and 4 and 5 weights.
  NARROWMM_INLINE void Reshape(int rows) {
    rows_ = rows;
    const auto height = static_cast<uint8_t>(rows);
    Configure({{1},
               {64, 64, kRun, kRun, 64, 64},
               {height, height, height, height, kRun / 4, kRun / 4}});
  }

  // Segments take turns at the registers, which are not renamed.
  template <int kTurn>
  static NARROWMM_INLINE void SumSegment(const std::byte* codes,
                                         const std::byte* lines) {
    Load<2 + kTurn>(codes, kRun);
    Load<4 + kTurn>(lines, kLineBytes);
    Clear<kTurn>();
    Multiply<int8_t, kTurn, 2 + kTurn, 4 + kTurn>();
  }

  // While one segment is weighed, the next is stored and a third is summed.
  template <BlockForm kForm, int kHeight>
  [[gnu::noinline]] static void AddToMicroTile(const Chunk& chunk,
                                               int64_t first_col,
                                               const std::byte* x,
                                               F32 (*products)[kVectors]) {
    constexpr int64_t kTermsBytes = kHeight * sizeof(Terms);
    constexpr int64_t kSegmentOfRowsBytes = kTermsBytes + kHeight * kRun;
    const std::byte* header = chunk.expanded + 4 * first_col;
    L2Prefetcher prefetcher(chunk.next);
    F32 held[kHeight];
    I32 sums[2][kHeight];
    int64_t left = chunk.cols / kRun;
    const auto sum = [&](auto turn, int ahead) NARROWMM_LAMBDA {
      if (left <= ahead) return;
      SumSegment<decltype(turn)::value>(
          x + ahead * kSegmentOfRowsBytes + kTermsBytes,
          header + ahead * kSegmentBytes + kExpandedHeaderBytes);
    };
    constexpr std::integral_constant<int, 0> kEven;
    constexpr std::integral_constant<int, 1> kOdd;
    sum(kEven, 0);
    sum(kOdd, 1);
    Unrolled<kHeight>([&](int r) NARROWMM_LAMBDA { held[r] = products[r][0]; });
    Store<0>(sums[0], sizeof(I32));
    const auto step = [&](auto turn) NARROWMM_LAMBDA {
      constexpr int kTurn = decltype(turn)::value;
      sum(turn, 2);
      if (left > 1) Store<1 - kTurn>(sums[1 - kTurn], sizeof(I32));
      const Lanes lanes = LanesAt(header, 0);
      const Parameters block = {lanes.Values<float>(0),
                                lanes.Values<float>(kLineBytes)};
      const auto* const terms = reinterpret_cast<const Terms*>(x);
      Unrolled<kHeight>([&](int r) NARROWMM_LAMBDA {
        const F32 u = Weighed<kForm>(IntToFloat(sums[kTurn][r]),
                                     Splat(terms[r].sum), block);
        held[r] = Fma(u, Splat(terms[r].scale), held[r]);
        KeepInRegister(held[r]);
      });
      prefetcher.Pass(kCacheLine);
      x += kSegmentOfRowsBytes;
      header += kSegmentBytes;
      return --left > 0;
    };
    while (step(kEven) && step(kOdd)) {
    }
    Unrolled<kHeight>([&](int r) NARROWMM_LAMBDA { products[r][0] = held[r]; });
  }

  int rows_ = 0;
};

constexpr CodeKernels OnAmx(CodeKernels kernels) {
  kernels.on_amx = true;
  return kernels;
}

constexpr AmxBlockKernels kKernels = {OnAmx(kKernelsOn<AmxUnit>)};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(AmxBlockKernels);
