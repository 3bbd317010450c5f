// The spmm kernels on AVX-512.

#include "narrowmm/base/vector_avx512-inl.h"
#include "narrowmm/spmm/kernel.h"

#include "narrowmm/spmm/kernels-inl.h"
