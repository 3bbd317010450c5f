// The reduce kernels on AVX-512.

#include "narrowmm/base/vector_avx512-inl.h"
#include "narrowmm/reduce/kernel.h"

#include "narrowmm/reduce/kernels-inl.h"
