load("//bazel:defs.bzl", "narrowmm_kernels", "narrowmm_library")

# Attention over an fp16 KvCache, which keeps its keys and values in panels.
narrowmm_library(
    name = "splits",
    srcs = [
        "attend.cc",
        "plan.cc",
    ],
    hdrs = [
        "attend.h",
        "plan.h",
    ],
    visibility = ["//attention:__pkg__"],
    deps = [
        ":kernel",
        ":kernels",
        "//attention:arguments",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = ["kernel.h"],
    visibility = ["//attention:__pkg__"],
    deps = [
        "//attention:formats",
        "//base",
    ],
)

narrowmm_library(
    name = "tile",
    hdrs = ["tile-inl.h"],
    deps = [
        ":kernel",
        "//internal/simd",
    ],
)

narrowmm_kernels(
    name = "kernels",
    table = "AttentionKernels",
    deps = [
        ":kernel",
        ":tile",
        "//attention:scores",
        "//internal/math",
    ],
)
