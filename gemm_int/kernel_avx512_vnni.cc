// The gemm_int kernels on AVX-512 with VNNI, without and with AMX.

#include "narrowmm/base/vector_avx512-inl.h"
#include "narrowmm/gemm_int/kernel.h"

#include "narrowmm/gemm_int/kernels-inl.h"

#include "narrowmm/gemm_int/amx-inl.h"
