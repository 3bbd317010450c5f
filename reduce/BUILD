load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "reduce",
    srcs = ["reduce.cc"],
    hdrs = ["reduce.h"],
    implementation_deps = [
        ":kernels",
        "//base:call",
    ],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)

narrowmm_kernels(
    name = "kernels",
    hdrs = ["kernels-inl.h"],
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
