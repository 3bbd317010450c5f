load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "attention",
    srcs = [
        "attention.cc",
        "kv_cache.cc",
    ],
    hdrs = [
        "attention.h",
        "kv_cache.h",
    ],
    implementation_deps = [
        ":kernel",
        ":kernels",
        ":plan",
        "//internal/runtime",
        "//internal/runtime:in_place",
    ],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)

narrowmm_library(
    name = "plan",
    srcs = ["plan.cc"],
    hdrs = ["plan.h"],
    deps = [
        ":kernel",
        "//internal/runtime",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = ["kernel.h"],
    deps = ["//base"],
)

narrowmm_library(
    name = "tile",
    hdrs = ["tile-inl.h"],
    deps = [
        ":kernel",
        "//internal/simd",
    ],
)

narrowmm_kernels(
    name = "kernels",
    table = "AttentionKernels",
    deps = [
        ":kernel",
        ":tile",
        "//internal/math",
    ],
)

narrowmm_test(
    name = "kv_cache_test",
    data = ["//testing:golden_files"],
    deps = [
        ":attention",
        "//testing",
    ],
)

narrowmm_test(
    name = "attention_test",
    deps = [
        ":attention",
        "//testing",
    ],
)

narrowmm_benchmark(
    name = "attention_benchmark",
    deps = [":attention"],
)
