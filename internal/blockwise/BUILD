load("//bazel:defs.bzl", "DOT_PRODUCT_SETS", "VECTOR_SETS", "narrowmm_kernels", "narrowmm_library")

package(default_visibility = [
    ":__subpackages__",
    "//formats:__pkg__",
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
        ":shared_kernels",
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
    implementation_deps = [":fit_driver"],
    deps = [
        ":blockwise",
        ":fit_block",
    ],
)

# The same for the GGUF types.
narrowmm_library(
    name = "fit_gguf",
    srcs = ["fit/gguf.cc"],
    hdrs = ["fit/gguf.h"],
    implementation_deps = [
        ":fit/gguf_kernels",
        ":fit_driver",
        ":fit_gguf_kernel",
    ],
    deps = [":blockwise"],
)

narrowmm_library(
    name = "fit_driver",
    hdrs = [
        "fit/importance.h",
        "fit/staging.h",
    ],
    deps = [
        ":blockwise",
        "//internal/runtime",
    ],
)

narrowmm_library(
    name = "fit_gguf_kernel",
    hdrs = ["fit/gguf_kernel.h"],
    deps = [":tables"],
)

narrowmm_kernels(
    name = "fit/gguf_kernels",
    table = "GgufFitKernels",
    deps = [
        ":fit_column",
        ":fit_gguf_kernel",
        "//internal/blockwise/codecs:kernel",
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
    deps = [
        "//internal/dense:tile",
        "//internal/runtime:kernel_table",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = glob(["*-inl.h"]),
    deps = [
        ":tables",
        "//internal/dense:kernel",
    ],
)

narrowmm_kernels(
    name = "shared_kernels",
    sets = VECTOR_SETS + DOT_PRODUCT_SETS + ["neon_i8mm"],
    table = "SharedBlockKernels",
    deps = [":kernel"],
)

narrowmm_kernels(
    name = "amx_kernels",
    sets = ["amx"],
    table = "AmxBlockKernels",
    deps = [":kernel"],
)
