load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "quantize",
    srcs = [
        "activations.cc",
        "quantize.cc",
    ],
    hdrs = [
        "activations.h",
        "block_options.h",
        "quantize.h",
    ],
    implementation_deps = [
        ":kernels",
        ":rule",
        "//base:call",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":quantization",
        "//base",
    ],
)

narrowmm_library(
    name = "quantization",
    hdrs = ["quantization.h"],
)

narrowmm_library(
    name = "rule",
    hdrs = ["rule.h"],
    visibility = ["//gemm_int:__pkg__"],
    deps = [
        ":kernel",
        ":quantization",
        "//base:call",
    ],
)

# What the multiplying families need to quantize activations on the way in.
narrowmm_library(
    name = "block_matmul",
    srcs = ["block_matmul.cc"],
    hdrs = ["block_matmul.h"],
    visibility = [
        "//gemm_int:__pkg__",
        "//int4_block:__pkg__",
    ],
    deps = [
        ":kernel",
        ":kernels",
        ":quantize",
        "//base/blockwise",
    ],
)

narrowmm_kernels(
    name = "kernels",
    hdrs = ["kernels-inl.h"],
    visibility = ["//gemm_int:__pkg__"],
)

narrowmm_test(
    name = "quantize_test",
    deps = [
        ":quantize",
        "//testing",
    ],
)

narrowmm_test(
    name = "activations_test",
    deps = [
        ":quantize",
        "//testing",
    ],
)

narrowmm_benchmark(
    name = "quantize_benchmark",
    deps = [":quantize"],
)
