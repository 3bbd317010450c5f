// Stops a build for a platform that narrowmm has no kernels for.

#ifndef NARROWMM_BASE_PLATFORM_H_
#define NARROWMM_BASE_PLATFORM_H_

#if !(defined(__x86_64__) || defined(__aarch64__)) || !defined(__LP64__) || \
    !defined(__GNUC__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "narrowmm needs GCC or Clang on 64-bit little-endian x86-64 or AArch64."
#endif

#endif  // NARROWMM_BASE_PLATFORM_H_
