load("//bazel:defs.bzl", "narrowmm_library")

narrowmm_library(
    name = "narrowmm",
    hdrs = ["narrowmm.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//attention",
        "//experts",
        "//gemm_fp16",
        "//gemm_int",
        "//int4_block",
        "//quantize",
        "//recurrent",
        "//reduce",
        "//rowwise",
        "//spmm",
    ],
)

exports_files([
    "LICENSE",
    "README.md",
    "pyproject.toml",
])
