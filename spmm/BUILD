load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "spmm",
    srcs = [
        "pack.cc",
        "spmm.cc",
    ],
    hdrs = ["spmm.h"],
    implementation_deps = [
        ":kernels",
        "//base:call",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":storage",
        "//base",
    ],
)

narrowmm_library(
    name = "storage",
    srcs = [
        "arrange.cc",
        "check_csr.cc",
        "storage.cc",
    ],
    hdrs = [
        "check_csr.h",
        "csr.h",
        "storage.h",
    ],
    implementation_deps = ["//base:call"],
    deps = [
        ":kernel",
        "//base:packed",
    ],
)

narrowmm_kernels(
    name = "kernels",
    hdrs = [
        "kernels-inl.h",
        "layout.h",
    ],
)

narrowmm_test(
    name = "spmm_test",
    deps = [
        ":spmm",
        "//testing",
    ],
)

narrowmm_benchmark(
    name = "spmm_benchmark",
    deps = [
        ":spmm",
        "//benchmarks:sparse",
        "//formats:file",
        "//formats:sparse",
        "@abseil-cpp//absl/flags:flag",
    ],
)
