load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "gemm_fp16",
    srcs = [
        "gemm_fp16.cc",
        "pack.cc",
    ],
    hdrs = ["gemm_fp16.h"],
    implementation_deps = [
        ":kernels",
        "//base:dense",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:packed",
    ],
)

narrowmm_kernels(
    name = "kernels",
    hdrs = [
        "kernels-inl.h",
        "layout.h",
    ],
)

narrowmm_test(
    name = "gemm_fp16_test",
    deps = [
        ":gemm_fp16",
        "//testing:dense_suite",
    ],
)

narrowmm_benchmark(
    name = "gemm_fp16_benchmark",
    deps = [":gemm_fp16"],
)
