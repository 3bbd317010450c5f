load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "rowwise",
    srcs = [
        "rope.cc",
        "rowwise.cc",
    ],
    hdrs = ["rowwise.h"],
    implementation_deps = [
        ":kernel",
        ":kernels",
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
    deps = ["//internal/runtime"],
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

narrowmm_test(
    name = "rowwise_test",
    deps = [
        ":rowwise",
        "//testing",
    ],
)

narrowmm_benchmark(
    name = "rowwise_benchmark",
    deps = [":rowwise"],
)
