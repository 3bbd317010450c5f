load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

package(default_visibility = [
    "//base:__pkg__",
    "//experts:__pkg__",
    "//formats:__pkg__",
    "//gemm_fp16:__pkg__",
    "//gemm_int:__pkg__",
    "//int4_block:__pkg__",
    "//internal/blockwise:__pkg__",
    "//models:__pkg__",
    "//testing:__pkg__",
])

# Panels, the plan and the driver.
narrowmm_library(
    name = "dense",
    srcs = [
        "checks.cc",
        "driver.cc",
        "panels.cc",
        "plan.cc",
        "select.cc",
        "source_weights.cc",
        "unpack.cc",
    ],
    hdrs = [
        "checks.h",
        "driver.h",
        "float_rows.h",
        "importer.h",
        "panels.h",
        "plan.h",
        "select.h",
        "source_weights.h",
        "unpack.h",
    ],
    implementation_deps = [
        "//internal/math:activation",
        "//quantize:kernels",
        "//quantize:rule",
    ],
    deps = [
        ":tile",
        "//internal/runtime",
        "//internal/runtime:packed_bytes",
        "//quantize:quantization",
        "@abseil-cpp//absl/base",
    ],
)

narrowmm_library(
    name = "tile",
    hdrs = [
        "source_rows.h",
        "tile.h",
    ],
    deps = [
        "//base:headers",
        "//internal/math:activation_kernel",
        "//internal/runtime:sizes",
        "//quantize:kernel",
    ],
)

# What the dense kernels share.
narrowmm_library(
    name = "kernel",
    hdrs = glob(["*-inl.h"]),
    deps = [
        ":tile",
        "//internal/simd",
    ],
)

narrowmm_test(
    name = "plan_test",
    deps = [
        ":dense",
        "//testing",
    ],
)
