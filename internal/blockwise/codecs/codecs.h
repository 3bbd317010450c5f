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
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_CODECS_CODECS_H_
