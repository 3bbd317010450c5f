load("//bazel:defs.bzl", "narrowmm_library")

narrowmm_library(
    name = "narrowmm",
    hdrs = ["narrowmm.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//experts",
        "//gemm_fp16",
        "//gemm_int",
        "//int4_block",
        "//quantize",
        "//reduce",
        "//spmm",
    ],
)

exports_files([
    "LICENSE",
    "README.md",
])
