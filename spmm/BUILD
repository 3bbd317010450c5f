load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "spmm",
    srcs = [
        "csr_product.cc",
        "pack.cc",
        "spmm.cc",
    ],
    hdrs = ["spmm.h"],
    implementation_deps = [
        ":kernel",
        ":kernels",
        ":strips",
        ":tasks",
        "//internal/runtime",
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
    deps = [
        ":kernel",
        "//base:packed",
        "//internal/runtime:packed_bytes",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = [
        "kernel.h",
        "layout.h",
    ],
    deps = [
        "//base",
        "//internal/runtime:sizes",
    ],
)

narrowmm_library(
    name = "strips",
    srcs = ["strips.cc"],
    hdrs = [
        "spmm.h",
        "strips.h",
    ],
    deps = [
        ":kernel",
        ":kernels",
        ":storage",
        "//internal/runtime",
    ],
)

narrowmm_library(
    name = "tasks",
    srcs = ["tasks.cc"],
    hdrs = ["tasks.h"],
    deps = [
        ":kernel",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

narrowmm_kernels(
    name = "kernels",
    table = "SparseKernels",
    deps = [":kernel"],
)

narrowmm_test(
    name = "spmm_test",
    deps = [
        ":spmm",
        "//testing",
    ],
)

narrowmm_test(
    name = "tasks_test",
    deps = [":tasks"],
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
