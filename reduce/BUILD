load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "reduce",
    srcs = ["reduce.cc"],
    hdrs = ["reduce.h"],
    implementation_deps = [
        ":kernel",
        ":kernels",
        "//internal/runtime",
    ],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)

narrowmm_library(
    name = "kernel",
    hdrs = ["kernel.h"],
    deps = ["//base"],
)

narrowmm_kernels(
    name = "kernels",
    table = "ReduceKernels",
    deps = [":kernel"],
)

narrowmm_test(
    name = "reduce_test",
    deps = [
        ":reduce",
        "//testing",
    ],
)

narrowmm_benchmark(
    name = "reduce_benchmark",
    deps = [":reduce"],
)
