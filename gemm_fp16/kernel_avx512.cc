// The gemm_fp16 kernels on AVX-512.

#include "narrowmm/base/vector_avx512-inl.h"
#include "narrowmm/gemm_fp16/kernel.h"

#include "narrowmm/gemm_fp16/kernels-inl.h"
