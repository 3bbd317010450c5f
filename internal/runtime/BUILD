load("//bazel:defs.bzl", "EVEX_STANDS_IN", "narrowmm_library", "narrowmm_test")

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
        "cpu.cc",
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
    implementation_deps = ["@abseil-cpp//absl/base"],
    local_defines = EVEX_STANDS_IN,
    deps = [
        ":kernel_table",
        ":sizes",
        ":status",
        "//base:headers",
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
        "cpu.h",
        "kernel_sets.h",
        "kernel_table.h",
    ],
    deps = ["//base:headers"],
)

narrowmm_library(
    name = "sizes",
    hdrs = ["sizes.h"],
)

narrowmm_library(
    name = "status",
    srcs = ["status.cc"],
    hdrs = ["status.h"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

narrowmm_library(
    name = "packed_bytes",
    srcs = ["packed_bytes.cc"],
    hdrs = ["packed_bytes.h"],
    implementation_deps = ["@abseil-cpp//absl/base"],
    deps = [":runtime"],
)

narrowmm_library(
    name = "budget",
    srcs = ["budget.cc"],
    hdrs = ["budget.h"],
    implementation_deps = ["@abseil-cpp//absl/strings"],
)

narrowmm_library(
    name = "timing",
    srcs = ["timing.cc"],
    hdrs = ["timing.h"],
    deps = ["@abseil-cpp//absl/strings"],
)

narrowmm_test(
    name = "call_test",
    deps = [
        ":runtime",
        "//base:thread_pool",
        "//testing",
    ],
)

narrowmm_test(
    name = "budget_test",
    deps = [":budget"],
)

narrowmm_test(
    name = "status_test",
    deps = [":status"],
)
