load("//bazel:defs.bzl", "narrowmm_kernels", "narrowmm_library")

package(default_visibility = [
    "//gemm_int:__pkg__",
    "//int4_block:__pkg__",
])

# Weights with parameters per block along K, and their product.
narrowmm_library(
    name = "blockwise",
    srcs = [
        "from_rows.cc",
        "multiply.cc",
        "weights.cc",
    ],
    hdrs = [
        "multiply.h",
        "weights.h",
    ],
    implementation_deps = [
        ":amx_kernels",
        "//internal/simd:amx",
        "//quantize:kernel",
        "//quantize:kernels",
    ],
    deps = [
        ":tables",
        "//internal/dense",
        "//quantize",
    ],
)

# Quantizing floating-point weights, with a family's own kernel.
narrowmm_library(
    name = "quantize",
    srcs = ["fit/quantize.cc"],
    hdrs = ["fit/quantize.h"],
    deps = [
        ":blockwise",
        ":fit_block",
    ],
)

narrowmm_library(
    name = "fit_block",
    hdrs = ["fit/block.h"],
    deps = [":tables"],
)

narrowmm_library(
    name = "fit_column",
    hdrs = ["fit/column-inl.h"],
    deps = [
        ":fit_block",
        "//internal/simd",
    ],
)

narrowmm_library(
    name = "tables",
    hdrs = [
        "kernel.h",
        "layout.h",
    ],
    deps = ["//internal/dense:tile"],
)

narrowmm_library(
    name = "kernel",
    hdrs = glob([
        "*-inl.h",
        "codecs/*-inl.h",
    ]),
    deps = [
        ":tables",
        "//internal/dense:kernel",
    ],
)

narrowmm_kernels(
    name = "amx_kernels",
    sets = ["amx"],
    table = "AmxBlockKernels",
    deps = [":kernel"],
)
