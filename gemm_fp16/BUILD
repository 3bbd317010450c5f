load("//bazel:defs.bzl", "VECTOR_SETS", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "gemm_fp16",
    srcs = [
        "fp8.cc",
        "fp8_pack.cc",
        "gemm_fp16.cc",
        "pack.cc",
        "unpacked.cc",
    ],
    hdrs = [
        "fp8.h",
        "gemm_fp16.h",
        "unpacked.h",
    ],
    implementation_deps = [
        ":bf16_kernels",
        ":fp8_kernel",
        ":fp8_kernels",
        ":import",
        ":kernel",
        ":kernels",
        ":unpacked_kernel",
        ":unpacked_kernels",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:packed",
        "//internal/dense",
        "//quantize",
    ],
)

# :gemm_fp16 defines it.
narrowmm_library(
    name = "import",
    hdrs = ["import.h"],
    visibility = ["//formats:__pkg__"],
    deps = ["//internal/dense"],
)

narrowmm_library(
    name = "kernel",
    hdrs = [
        "kernel.h",
        "layout.h",
    ],
    deps = [
        "//base",
        "//internal/dense:tile",
    ],
)

narrowmm_library(
    name = "tile",
    hdrs = ["tile-inl.h"],
    deps = [
        ":kernel",
        "//internal/dense:kernel",
    ],
)

narrowmm_kernels(
    name = "kernels",
    table = "FloatKernels",
    deps = [":tile"],
)

narrowmm_kernels(
    name = "bf16_kernels",
    sets = VECTOR_SETS + ["avx512_bf16"],
    table = "RoundedBf16Kernels",
    deps = [
        ":tile",
        "//internal/runtime",
    ],
)

narrowmm_library(
    name = "fp8_kernel",
    hdrs = ["fp8_kernel.h"],
    deps = [
        "//base",
        "//internal/dense:tile",
    ],
)

narrowmm_kernels(
    name = "fp8_kernels",
    table = "Fp8Kernels",
    deps = [
        ":fp8_kernel",
        "//internal/dense:kernel",
    ],
)

narrowmm_library(
    name = "unpacked_kernel",
    hdrs = ["unpacked_kernel.h"],
    deps = [
        "//base",
        "//internal/dense:tile",
    ],
)

narrowmm_kernels(
    name = "unpacked_kernels",
    table = "UnpackedKernels",
    deps = [
        ":unpacked_kernel",
        "//internal/dense:kernel",
        "//internal/math",
    ],
)

narrowmm_test(
    name = "gemm_fp16_test",
    srcs = [
        "fp8_test.cc",
        "unpacked_test.cc",
    ],
    deps = [
        ":gemm_fp16",
        "//testing:dense_suite",
    ],
)

narrowmm_benchmark(
    name = "gemm_fp16_benchmark",
    deps = [":gemm_fp16"],
)
