load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "narrowmm_library")

# The other workers are built by workers.py, against their own environment.

narrowmm_library(
    name = "worker",
    testonly = True,
    srcs = ["worker.cc"],
    hdrs = ["worker.h"],
    deps = ["//internal/runtime:timing"],
)

cc_binary(
    name = "narrowmm",
    testonly = True,
    srcs = ["narrowmm.cc"],
    deps = [
        ":worker",
        "//:narrowmm",
        "//base:thread_pool",
        "//benchmarks:limits",
        "//formats:dense_weights",
    ],
)
