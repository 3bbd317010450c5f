// Gathers the int4 kernels into one instruction set's table.

#include "narrowmm/int4_block/kernel.h"
#include "narrowmm/internal/blockwise/codecs/q4_0-inl.h"
#include "narrowmm/internal/blockwise/codecs/q4_k-inl.h"
#include "narrowmm/internal/blockwise/kernels-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr GgufCodec kCodecs[] = {
    kCodecOf<Q4Symmetric>,
    kCodecOf<Q4Offset>,
    kCodecOf<Q4K>,
};

constexpr Int4Kernels kKernels = {MakeBlockKernels<4>(kCodecs)};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(Int4Kernels);
