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
        "matmul_options.h",
        "output_view.h",
        "quantize.h",
    ],
    implementation_deps = [
        ":kernel",
        ":kernels",
        ":rule",
        "//internal/runtime",
        "@abseil-cpp//absl/base",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":quantization",
        "//base",
    ],
)

narrowmm_library(
    name = "quantization",
    hdrs = [
        "output_view.h",
        "quantization.h",
    ],
    visibility = [
        "//internal/dense:__pkg__",
        "//testing:__pkg__",
    ],
    deps = ["//base"],
)

narrowmm_library(
    name = "rule",
    hdrs = ["rule.h"],
    visibility = [
        "//gemm_int:__pkg__",
        "//internal/dense:__pkg__",
    ],
    deps = [
        ":kernel",
        ":quantization",
        "//internal/runtime",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = ["kernel.h"],
    visibility = [
        "//gemm_int:__pkg__",
        "//internal/blockwise:__pkg__",
        "//internal/dense:__pkg__",
    ],
    deps = ["//base"],
)

narrowmm_kernels(
    name = "kernels",
    table = "QuantizeKernels",
    visibility = [
        "//gemm_int:__pkg__",
        "//internal/blockwise:__pkg__",
        "//internal/dense:__pkg__",
    ],
    deps = [":kernel"],
)

narrowmm_test(
    name = "quantize_test",
    deps = [
        ":quantize",
        "//testing",
        "@abseil-cpp//absl/base",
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
