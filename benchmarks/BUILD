load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library")

package(default_visibility = ["//:__subpackages__"])

narrowmm_library(
    name = "timing",
    srcs = ["timing.cc"],
    hdrs = ["timing.h"],
    deps = [
        "@abseil-cpp//absl/strings",
    ],
)

narrowmm_library(
    name = "limits",
    testonly = True,
    srcs = ["limits.cc"],
    hdrs = ["limits.h"],
    deps = [
        ":kernels",
        ":timing",
        "//base:call",
    ],
)

narrowmm_kernels(
    name = "kernels",
    hdrs = ["kernels-inl.h"],
    avx512 = [
        "avx512",
        "avx512_vnni",
    ],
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
