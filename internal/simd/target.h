// The macros that mark code as being for one instruction set. A set defines
// NARROWMM_FEATURES first, as the compiler's target attribute takes them,
// unless it needs none.

#ifndef NARROWMM_INTERNAL_SIMD_TARGET_H_
#define NARROWMM_INTERNAL_SIMD_TARGET_H_

#define NARROWMM_PRAGMA(text) _Pragma(#text)
#define NARROWMM_EXPANDED_PRAGMA(text) NARROWMM_PRAGMA(text)

#if !defined(NARROWMM_FEATURES)
#define NARROWMM_TARGET
#define NARROWMM_PUSH_TARGET
#define NARROWMM_POP_TARGET
#elif defined(__clang__)
// Some headers have only types between the two pragmas.
#pragma clang diagnostic ignored "-Wpragma-clang-attribute"
#define NARROWMM_TARGET __attribute__((target(NARROWMM_FEATURES)))
#define NARROWMM_PUSH_TARGET \
  _Pragma("clang attribute push(NARROWMM_TARGET, apply_to = function)")
#define NARROWMM_POP_TARGET _Pragma("clang attribute pop")
#else
#define NARROWMM_TARGET __attribute__((target(NARROWMM_FEATURES)))
#define NARROWMM_PUSH_TARGET  \
  _Pragma("GCC push_options") \
      NARROWMM_EXPANDED_PRAGMA(GCC target(NARROWMM_FEATURES))
#define NARROWMM_POP_TARGET _Pragma("GCC pop_options")
#endif

// GCC 15 drops whatever follows the pragma in a macro.
#define NARROWMM_BEGIN_KERNELS                 \
  namespace narrowmm::internal::NARROWMM_SET { \
  namespace {                                  \
  NARROWMM_PUSH_TARGET
#define NARROWMM_END_KERNELS \
  }                          \
  }                          \
  NARROWMM_POP_TARGET

#define NARROWMM_INLINE inline __attribute__((always_inline, unused))
// Goes after the parameters of a lambda, which the pragmas do not reach.
#define NARROWMM_LAMBDA NARROWMM_TARGET __attribute__((always_inline))

// An x86 instruction that writes operand 0 from 1 and 2, in either syntax.
#define NARROWMM_X86(instruction) instruction " {%2, %1, %0|%0, %1, %2}"

#endif  // NARROWMM_INTERNAL_SIMD_TARGET_H_
