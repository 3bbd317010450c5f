load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

# The public labels list them too, for consumers that check their includes.
_BASE_HEADERS = [
    "access.h",
    "buffer.h",
    "context.h",
    "dense_options.h",
    "element_type.h",
    "executor.h",
    "float16.h",
    "isa.h",
    "isa_enum.h",
    "matrix.h",
    "typed_view.h",
]

# The types that appear in every family's interface.
narrowmm_library(
    name = "base",
    hdrs = _BASE_HEADERS,
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        "//internal/runtime",
    ],
)

# The bytes of packed weights.
narrowmm_library(
    name = "packed",
    hdrs = ["packed.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":base",
        "//internal/runtime:packed_bytes",
    ],
)

narrowmm_library(
    name = "status",
    srcs = ["status.cc"],
    hdrs = ["status.h"],
    visibility = ["//visibility:public"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

narrowmm_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    implementation_deps = [
        "//internal/os:budget",
        "//internal/os:pages",
        "//internal/os:thread",
        "//internal/runtime:sizes",
        "@highway//:hwy",
    ],
    visibility = ["//visibility:public"],
    deps = [":base"],
)

narrowmm_library(
    name = "memory",
    srcs = ["memory.cc"],
    hdrs = ["memory.h"],
    implementation_deps = ["//internal/os:budget"],
    visibility = ["//visibility:public"],
)

# The bottom layer. //internal/runtime implements it.
narrowmm_library(
    name = "headers",
    hdrs = _BASE_HEADERS + [
        "packed.h",
        "platform.h",
    ],
    visibility = ["//internal:__subpackages__"],
    deps = [
        "@abseil-cpp//absl/base:core_headers",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

narrowmm_test(
    name = "isa_test",
    deps = [
        ":base",
        "//testing",
    ],
)

narrowmm_test(
    name = "float16_test",
    deps = [
        "//internal/dense",
        "//testing",
    ],
)

narrowmm_test(
    name = "thread_pool_test",
    deps = [
        ":thread_pool",
        "@abseil-cpp//absl/base",
    ],
)

narrowmm_test(
    name = "status_test",
    deps = [":status"],
)
