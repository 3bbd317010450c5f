load("//bazel:defs.bzl", "narrowmm_library")

narrowmm_library(
    name = "any_weights",
    hdrs = ["any_weights.h"],
    visibility = [
        "//experts:__pkg__",
        "//formats:__pkg__",
    ],
    deps = [
        "//base",
        "//base:status",
        "//quantize",
    ],
)
