// Gathers the kernels of BlockInt8Weights into one instruction set's table.

#include "narrowmm/gemm_int/block_kernel.h"
#include "narrowmm/internal/blockwise/codecs/fp4-inl.h"
#include "narrowmm/internal/blockwise/codecs/iq4-inl.h"
#include "narrowmm/internal/blockwise/codecs/q2_k-inl.h"
#include "narrowmm/internal/blockwise/codecs/q3_k-inl.h"
#include "narrowmm/internal/blockwise/codecs/q4_k-inl.h"
#include "narrowmm/internal/blockwise/codecs/q5_0-inl.h"
#include "narrowmm/internal/blockwise/codecs/q6_k-inl.h"
#include "narrowmm/internal/blockwise/codecs/q8_0-inl.h"
#include "narrowmm/internal/blockwise/kernels-inl.h"

NARROWMM_BEGIN_KERNELS

constexpr GgufCodec kCodecs[] = {
    kCodecOf<Q2K>,   kCodecOf<Q3K>,   kCodecOf<Q5Symmetric>, kCodecOf<Q5Offset>,
    kCodecOf<Q5K>,   kCodecOf<Q6K>,   kCodecOf<Q8Symmetric>, kCodecOf<Iq4Nl>,
    kCodecOf<Iq4Xs>, kCodecOf<Mxfp4>, kCodecOf<Nvfp4>,
};

constexpr BlockInt8Kernels kKernels = {MakeBlockKernels<8>(kCodecs)};

NARROWMM_END_KERNELS

NARROWMM_EXPORT_KERNELS(BlockInt8Kernels);
