load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "rowwise",
    srcs = [
        "pointwise.cc",
        "rope.cc",
        "rowwise.cc",
        "top_k.cc",
    ],
    hdrs = [
        "pointwise.h",
        "rowwise.h",
    ],
    implementation_deps = [
        ":kernel",
        ":kernels",
        ":pointwise_kernel",
        ":pointwise_kernels",
        ":rows",
        "//internal/math:activation",
        "//internal/math:doubles",
        "//internal/runtime",
        "//internal/runtime:in_place",
    ],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)

narrowmm_library(
    name = "rows",
    hdrs = ["rows.h"],
    deps = [
        "//internal/math:activation_kernel",
        "//internal/runtime",
        "//internal/runtime:in_place",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = ["kernel.h"],
)

narrowmm_kernels(
    name = "kernels",
    table = "RowwiseKernels",
    deps = [
        ":kernel",
        "//internal/math",
    ],
)

narrowmm_library(
    name = "pointwise_kernel",
    hdrs = ["pointwise_kernel.h"],
    deps = ["//internal/math:activation_kernel"],
)

narrowmm_kernels(
    name = "pointwise_kernels",
    table = "PointwiseKernels",
    deps = [
        ":pointwise_kernel",
        "//internal/math",
    ],
)

narrowmm_test(
    name = "rowwise_test",
    srcs = ["pointwise_test.cc"],
    deps = [
        ":rowwise",
        "//testing",
    ],
)

narrowmm_benchmark(
    name = "rowwise_benchmark",
    deps = [":rowwise"],
)
