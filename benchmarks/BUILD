load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "DOT_PRODUCT_SETS", "VECTOR_SETS", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library")

package(default_visibility = ["//:__subpackages__"])

narrowmm_library(
    name = "limits",
    testonly = True,
    srcs = ["limits.cc"],
    hdrs = ["limits.h"],
    deps = [
        ":amx_kernels",
        ":kernel",
        ":kernels",
        "//base",
        "//internal/os:cpu_name",
        "//internal/runtime",
        "//internal/runtime:timing",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = ["kernel.h"],
)

narrowmm_kernels(
    name = "kernels",
    sets = VECTOR_SETS + DOT_PRODUCT_SETS,
    table = "LimitKernels",
    deps = [":kernel"],
)

narrowmm_kernels(
    name = "amx_kernels",
    sets = ["amx"],
    table = "AmxLimitKernels",
    deps = [":kernel"],
)

# The main function of every benchmark.
narrowmm_library(
    name = "harness",
    testonly = True,
    srcs = ["harness.cc"],
    hdrs = [
        "dense.h",
        "harness.h",
    ],
    deps = [
        ":limits",
        "//base:thread_pool",
        "//testing:data",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/flags:parse",
        "@google_benchmark//:benchmark",
    ],
)

narrowmm_benchmark(
    name = "limits_benchmark",
    deps = [],
)

narrowmm_library(
    name = "sparse",
    testonly = True,
    hdrs = ["sparse.h"],
    deps = [
        "//spmm",
        "//testing:data",
    ],
)

cc_binary(
    name = "many_cores",
    testonly = True,
    srcs = ["many_cores.cc"],
    deps = [
        ":sparse",
        "//experts",
        "//formats:file",
        "//formats:sparse",
        "//internal/os:cpu_name",
        "//internal/runtime:timing",
        "//testing:dense_formats",
        "//testing:task_probe",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/flags:parse",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

cc_binary(
    name = "select_benchmark",
    testonly = True,
    srcs = ["select_benchmark.cc"],
    deps = [
        "//internal/os:cpu_name",
        "//internal/runtime:timing",
        "//testing:dense_formats",
        "@abseil-cpp//absl/strings:str_format",
    ],
)
