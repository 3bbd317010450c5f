// The codecs, each of which has its source in this folder. A program links one
// only if it names it, or names a list that has it.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_CODECS_CODECS_H_
#define NARROWMM_INTERNAL_BLOCKWISE_CODECS_CODECS_H_

#include "narrowmm/base/isa_enum.h"
#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/runtime/kernel_table.h"

namespace narrowmm::internal {

struct Q2KCodec : Codec {};
struct Q3KCodec : Codec {};
struct Q4SymmetricCodec : Codec {};
struct Q4OffsetCodec : Codec {};
struct Q4KCodec : Codec {};
struct Q5SymmetricCodec : Codec {};
struct Q5OffsetCodec : Codec {};
struct Q5KCodec : Codec {};
struct Q6KCodec : Codec {};
struct Q8SymmetricCodec : Codec {};
struct Iq4NlCodec : Codec {};
struct Iq4XsCodec : Codec {};
struct Mxfp4Codec : Codec {};
struct Nvfp4Codec : Codec {};
struct Iq1MCodec : Codec {};
struct Iq1SCodec : Codec {};
struct Iq2SCodec : Codec {};
struct Iq2XsCodec : Codec {};
struct Iq2XxsCodec : Codec {};
struct Iq3SCodec : Codec {};
struct Iq3XxsCodec : Codec {};
struct Q1Codec : Codec {};
struct Q2SymmetricCodec : Codec {};
struct Tq1Codec : Codec {};
struct Tq2Codec : Codec {};

template <typename SomeCodec>
const Codec& FindCodec(Isa isa) {
  return *FindTable<SomeCodec>(isa).kernels;
}

// Those that the header of each class may name. Its plain layouts need none.
inline constexpr CodecFinder kInt4Codecs[] = {FindCodec<Q4KCodec>};
inline constexpr CodecFinder kBlockInt8Codecs[] = {
    FindCodec<Q2KCodec>,         FindCodec<Q3KCodec>,
    FindCodec<Q5SymmetricCodec>, FindCodec<Q5OffsetCodec>,
    FindCodec<Q5KCodec>,         FindCodec<Q6KCodec>,
    FindCodec<Iq4NlCodec>,       FindCodec<Iq4XsCodec>,
    FindCodec<Mxfp4Codec>,       FindCodec<Nvfp4Codec>,
    FindCodec<Iq1MCodec>,        FindCodec<Iq1SCodec>,
    FindCodec<Iq2SCodec>,        FindCodec<Iq2XsCodec>,
    FindCodec<Iq2XxsCodec>,      FindCodec<Iq3SCodec>,
    FindCodec<Iq3XxsCodec>,      FindCodec<Q1Codec>,
    FindCodec<Q2SymmetricCodec>, FindCodec<Tq1Codec>,
    FindCodec<Tq2Codec>,
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_CODECS_H_
