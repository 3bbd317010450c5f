load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

package(default_visibility = [":__subpackages__"])

# The public label lists them too, for consumers that check their includes.
_TYPES = [
    "host_cache.h",
    "kv_cache.h",
    "kv_type.h",
    "options.h",
]

narrowmm_library(
    name = "attention",
    srcs = [
        "attention.cc",
        "encode.cc",
        "kv_cache.cc",
    ],
    hdrs = _TYPES + ["attention.h"],
    implementation_deps = [
        ":arguments",
        ":kv_layout",
        ":store_kernel",
        ":store_kernels",
        "//attention/buckets",
        "//attention/splits",
        "//internal/runtime",
    ],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)

narrowmm_library(
    name = "arguments",
    srcs = [
        "arguments.cc",
        "cache_checks.cc",
    ],
    hdrs = _TYPES + [
        "arguments.h",
        "cache_checks.h",
        "visibility.h",
    ],
    deps = [
        ":formats",
        "//base",
        "//internal/runtime",
        "//internal/runtime:in_place",
    ],
)

narrowmm_library(
    name = "kv_layout",
    hdrs = ["kv_layout.h"],
    deps = [
        ":arguments",
        "//attention/splits:kernel",
    ],
)

narrowmm_library(
    name = "formats",
    hdrs = [
        "formats.h",
        "kv_type.h",
    ],
)

narrowmm_library(
    name = "scores",
    hdrs = ["scores-inl.h"],
    deps = [
        ":formats",
        "//internal/math",
    ],
)

narrowmm_library(
    name = "store_kernel",
    hdrs = ["store_kernel.h"],
    deps = [":formats"],
)

narrowmm_kernels(
    name = "store_kernels",
    table = "KvStoreKernels",
    deps = [":store_kernel"],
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

narrowmm_test(
    name = "host_cache_test",
    srcs = ["encode_test.cc"],
    deps = ["//testing:host_problem"],
)

narrowmm_benchmark(
    name = "attention_benchmark",
    deps = [":attention"],
)
