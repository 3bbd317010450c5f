load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

package(default_visibility = ["//:__subpackages__"])

# The types that appear in every family's interface.
narrowmm_library(
    name = "base",
    srcs = [
        "buffer.cc",
        "float16.cc",
        "isa.cc",
    ],
    hdrs = [
        "access.h",
        "buffer.h",
        "context.h",
        "dense_options.h",
        "executor.h",
        "float16.h",
        "isa.h",
        "matrix.h",
    ],
    implementation_deps = [
        ":status",
        "@abseil-cpp//absl/base",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":kernel",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

narrowmm_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    implementation_deps = ["@highway//:thread_pool"],
    visibility = ["//visibility:public"],
    deps = [":base"],
)

narrowmm_library(
    name = "status",
    hdrs = ["status.h"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

# Validation, dispatch, scratch and threads.
narrowmm_library(
    name = "call",
    srcs = [
        "call.cc",
        "validate.cc",
    ],
    hdrs = [
        "call.h",
        "owned_matrix.h",
        "validate.h",
    ],
    deps = [
        ":base",
        ":status",
    ],
)

# The bytes of packed weights.
narrowmm_library(
    name = "packed",
    srcs = [
        "packed_bytes.cc",
        "panels.cc",
    ],
    hdrs = [
        "packed.h",
        "packed_bytes.h",
        "panels.h",
    ],
    implementation_deps = [":call"],
    visibility = ["//visibility:public"],
    deps = [":base"],
)

narrowmm_library(
    name = "dense",
    srcs = [
        "dense.cc",
        "source_weights.cc",
    ],
    hdrs = [
        "dense.h",
        "source_weights.h",
    ],
    deps = [
        ":call",
        ":packed",
    ],
)

# All that an AVX-512 source may include from here, with :vector_avx512.
narrowmm_library(
    name = "kernel",
    hdrs = [
        "amx-inl.h",
        "dense-inl.h",
        "dense_amx-inl.h",
        "float16.h",
        "kernel.h",
        "loops-inl.h",
    ],
)

narrowmm_library(
    name = "vector_avx512",
    hdrs = ["vector_avx512-inl.h"],
    tags = ["avx512"],
    deps = [":kernel"],
)

narrowmm_library(
    name = "vector_portable",
    hdrs = [
        "highway_targets.h",
        "vector_portable-inl.h",
    ],
    deps = [
        ":kernel",
        "@highway//:hwy",
    ],
)

narrowmm_test(
    name = "call_test",
    deps = [
        ":call",
        ":thread_pool",
        "//testing",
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
        ":dense",
        "//testing",
    ],
)

narrowmm_test(
    name = "status_test",
    deps = [":status"],
)
