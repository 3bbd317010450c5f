load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "VERSION", "narrowmm_library", "narrowmm_test", "narrowmm_test_library")
load("//bazel:standalone.bzl", "standalone_binary")

# What needs ggml is manual, so that //... never fetches it.

standalone_binary(
    name = "libggml-narrowmm.so",
    linkopts = [
        "-ldl",
        "-Wl,-z,nodelete",  # ggml keeps our buffer type for good.
    ],
    exports = "exports.map",
    deps = [":plugin"],
)

narrowmm_library(
    name = "plugin",
    srcs = [
        "buffer_type.cc",
        "cursor.cc",
        "graph.cc",
        "host.cc",
        "packed_tensor.cc",
        "plugin.cc",
        "program.cc",
        "report.cc",
        "step.cc",
        "translate.cc",
    ] + glob(["ops/*.cc"]),
    hdrs = [
        "buffer_type.h",
        "cursor.h",
        "graph.h",
        "host.h",
        "packed_tensor.h",
        "program.h",
        "report.h",
        "sizes.h",
        "step.h",
        "tensors.h",
        "translate.h",
    ] + glob(["ops/*.h"]),
    local_defines = ["NARROWMM_VERSION='\"%s\"'" % VERSION],
    tags = ["manual"],
    deps = [
        ":pages",
        ":schedule",
        "//attention",
        "//base:memory",
        "//base:status",
        "//experts",
        "//formats:dense_weights",
        "//gemm_fp16",
        "//recurrent",
        "//reduce",
        "//rowwise",
        "//spmm",
        "@abseil-cpp//absl/strings",
        "@ggml//:headers",
    ],
    alwayslink = True,
)

narrowmm_library(
    name = "pages",
    srcs = ["pages.cc"],
    hdrs = ["pages.h"],
    deps = ["@abseil-cpp//absl/strings"],
)

narrowmm_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = [
        "@abseil-cpp//absl/types:span",
    ],
)

narrowmm_test(
    name = "schedule_test",
    deps = [
        ":schedule",
        "//testing:data",
    ],
)

narrowmm_test(
    name = "pages_test",
    deps = [":pages"],
)

narrowmm_test(
    name = "plugin_test",
    srcs = [
        "attention_test.cc",
        "ops_test.cc",
    ],
    data = [
        ":libggml-narrowmm.so",
        "@native_ggml//:bin/libggml-cpu.so",
    ],
    env = {
        "GGML_CPU": "$(rootpath @native_ggml//:bin/libggml-cpu.so)",
        "PLUGIN": "$(rootpath :libggml-narrowmm.so)",
    },
    # That ggml is built for this system's glibc, which is newer than ours.
    linkopts = ["-Wl,--allow-shlib-undefined"],
    tags = ["manual"],
    deps = [
        ":test_graph",
        "//base:memory",
    ],
)

narrowmm_test_library(
    name = "test_graph",
    hdrs = ["test_graph.h"],
    tags = ["manual"],
    deps = [
        "//testing:data",
        "@ggml//:headers",
        "@native_ggml//:libraries",
    ],
)

cc_binary(
    name = "libother_ggml.so",
    testonly = True,
    srcs = ["other_ggml.cc"],
    linkshared = True,
)

narrowmm_test(
    name = "decline_test",
    data = [
        ":libggml-narrowmm.so",
        ":libother_ggml.so",
    ],
    env = {
        "OTHER_GGML": "$(rootpath :libother_ggml.so)",
        "PLUGIN": "$(rootpath :libggml-narrowmm.so)",
    },
    linkopts = ["-ldl"],
    tags = ["manual"],
    deps = [],
)

test_suite(
    name = "tests",
    tags = ["manual"],
    tests = [
        ":decline_test",
        ":plugin_test",
    ],
)
