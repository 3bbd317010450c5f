load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "gemm_int",
    srcs = [
        "block_int8.cc",
        "gemm_int.cc",
        "pack.cc",
    ],
    hdrs = [
        "block_int8.h",
        "gemm_int.h",
    ],
    implementation_deps = [
        ":rows",
        "//base:dense",
        "//quantize:block_matmul",
        "//quantize:rule",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:packed",
        "//base/blockwise",
        "//quantize",
    ],
)

narrowmm_library(
    name = "rows",
    hdrs = ["rows.h"],
    deps = [
        ":kernels",
        "//base:call",
        "//quantize:kernels",
    ],
)

narrowmm_kernels(
    name = "kernels",
    hdrs = [
        "amx-inl.h",
        "kernels-inl.h",
        "layout.h",
        "rows-inl.h",
        "split-inl.h",
        "tile-inl.h",
    ],
    avx512 = [
        "avx512",
        "avx512_vnni",
    ],
    deps = ["//base/blockwise:kernel"],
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
