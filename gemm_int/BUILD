load("//bazel:defs.bzl", "DOT_PRODUCT_SETS", "VECTOR_SETS", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "gemm_int",
    srcs = [
        "block_int8.cc",
        "block_view.cc",
        "gemm_int.cc",
        "pack.cc",
    ],
    hdrs = [
        "block_int8.h",
        "gemm_int.h",
    ],
    implementation_deps = [
        ":amx_kernels",
        ":fit_kernel",
        ":fit_kernels",
        ":rows",
        "//internal/blockwise:quantize",
        "//internal/blockwise/codecs:block_int8",
        "//quantize:rule",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:packed",
        "//internal/blockwise",
        "//internal/dense",
        "//quantize",
    ],
)

narrowmm_library(
    name = "rows",
    hdrs = ["rows.h"],
    deps = [
        ":kernel",
        ":kernels",
        "//internal/runtime",
        "//quantize:kernel",
        "//quantize:kernels",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = [
        "kernel.h",
        "layout.h",
    ],
    deps = [
        "//internal/dense:tile",
        "//internal/simd:amx",
    ],
)

narrowmm_library(
    name = "tile",
    hdrs = glob(["*-inl.h"]),
    deps = [
        ":kernel",
        "//internal/dense:kernel",
    ],
)

narrowmm_kernels(
    name = "kernels",
    sets = VECTOR_SETS + DOT_PRODUCT_SETS + ["neon_i8mm"],
    table = "IntKernels",
    deps = [":tile"],
)

narrowmm_kernels(
    name = "amx_kernels",
    sets = ["amx"],
    table = "AmxIntKernels",
    deps = [":tile"],
)

narrowmm_library(
    name = "fit_kernel",
    hdrs = ["fit_kernel.h"],
    deps = ["//internal/blockwise:fit_block"],
)

narrowmm_kernels(
    name = "fit_kernels",
    table = "BlockInt8FitKernels",
    deps = [
        ":fit_kernel",
        "//internal/blockwise:fit_column",
    ],
)

narrowmm_test(
    name = "zero_points_test",
    deps = [
        ":gemm_int",
        "//testing",
    ],
)

narrowmm_test(
    name = "gemm_int_test",
    deps = [
        ":gemm_int",
        "//testing:dense_suite",
    ],
)

narrowmm_test(
    name = "block_int8_test",
    deps = [
        ":gemm_int",
        "//testing:dense_suite",
    ],
)

narrowmm_benchmark(
    name = "gemm_int_benchmark",
    deps = [":gemm_int"],
)
