load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test", "narrowmm_test_library")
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
        "activations.cc",
        "attention.cc",
        "buffer_type.cc",
        "graph.cc",
        "host.cc",
        "packed_tensor.cc",
        "plugin.cc",
        "products.cc",
    ],
    hdrs = [
        "activations.h",
        "attention.h",
        "buffer_type.h",
        "graph.h",
        "host.h",
        "packed_tensor.h",
        "products.h",
        "sizes.h",
        "tensors.h",
        "threads.h",
    ],
    tags = ["manual"],
    deps = [
        ":pages",
        "//attention",
        "//base:memory",
        "//base:status",
        "//experts",
        "//formats:dense_weights",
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

narrowmm_test(
    name = "pages_test",
    deps = [":pages"],
)

narrowmm_test(
    name = "plugin_test",
    srcs = ["attention_test.cc"],
    data = [
        ":libggml-narrowmm.so",
        "@ggml_libraries//:bin/libggml-cpu.so",
    ],
    env = {
        "GGML_CPU": "$(rootpath @ggml_libraries//:bin/libggml-cpu.so)",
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
        "@ggml_libraries//:ggml",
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
