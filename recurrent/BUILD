load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "recurrent",
    srcs = ["recurrent.cc"],
    hdrs = ["recurrent.h"],
    implementation_deps = [
        ":kernel",
        ":kernels",
        "//internal/runtime",
        "//internal/runtime:in_place",
    ],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)

narrowmm_library(
    name = "kernel",
    hdrs = ["kernel.h"],
)

narrowmm_kernels(
    name = "kernels",
    table = "RecurrentKernels",
    deps = [
        ":kernel",
        "//internal/math",
    ],
)

narrowmm_test(
    name = "recurrent_test",
    deps = [
        ":recurrent",
        "//testing",
    ],
)

narrowmm_benchmark(
    name = "recurrent_benchmark",
    deps = [":recurrent"],
)
