// The int4_block kernels on AVX-512 with VNNI, without and with AMX.

#include "narrowmm/base/vector_avx512-inl.h"
#include "narrowmm/int4_block/kernel.h"

#include "narrowmm/int4_block/kernels-inl.h"

#include "narrowmm/int4_block/amx-inl.h"
