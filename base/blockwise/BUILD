load("//bazel:defs.bzl", "narrowmm_library")

package(default_visibility = ["//:__subpackages__"])

# Weights with parameters per block along K, whatever the width of their codes.
narrowmm_library(
    name = "blockwise",
    srcs = [
        "multiply.cc",
        "weights.cc",
    ],
    hdrs = [
        "multiply.h",
        "weights.h",
    ],
    deps = [
        ":kernel",
        "//base:dense",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = [
        "floats-inl.h",
        "kernel.h",
        "kernels-inl.h",
        "layout.h",
        "tile-inl.h",
    ],
    deps = ["//base:kernel"],
)
