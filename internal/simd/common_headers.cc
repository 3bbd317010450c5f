// What every source of kernels includes. See bazel/precompiled.bzl.

#include "narrowmm/internal/simd/loops-inl.h"
