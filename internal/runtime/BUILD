load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

package(default_visibility = ["//:__subpackages__"])

exports_files(
    ["kernel_index.cc"],
    visibility = ["//:__subpackages__"],
)

# Checks, scratch, tasks, and the choice of kernels.
narrowmm_library(
    name = "runtime",
    srcs = [
        "buffer.cc",
        "call.cc",
        "float16.cc",
        "isa.cc",
        "validate.cc",
    ],
    hdrs = [
        "call.h",
        "float_mode.h",
        "owned_matrix.h",
        "probe.h",
        "validate.h",
    ],
    implementation_deps = [
        "//internal/os:pages",
        "@abseil-cpp//absl/base",
    ],
    deps = [
        ":kernel_table",
        ":sizes",
        "//base:headers",
        "//base:status",
    ],
)

narrowmm_library(
    name = "in_place",
    hdrs = ["in_place.h"],
    deps = [":runtime"],
)

narrowmm_library(
    name = "kernel_table",
    hdrs = [
        "kernel_sets.h",
        "kernel_table.h",
    ],
    deps = [
        "//base:headers",
        "//internal/os:cpu",
    ],
)

narrowmm_library(
    name = "sizes",
    hdrs = ["sizes.h"],
)

narrowmm_library(
    name = "packed_bytes",
    srcs = ["packed_bytes.cc"],
    hdrs = ["packed_bytes.h"],
    implementation_deps = ["@abseil-cpp//absl/base"],
    deps = [":runtime"],
)

narrowmm_library(
    name = "timing",
    hdrs = ["timing.h"],
)

narrowmm_test(
    name = "call_test",
    deps = [
        ":runtime",
        "//base:thread_pool",
        "//testing",
    ],
)
