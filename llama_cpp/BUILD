load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "VERSION", "narrowmm_library", "narrowmm_test", "narrowmm_test_library")
load("//bazel:standalone.bzl", "standalone_binary")

# What needs ggml or Abseil's sources is manual, so that //... fetches neither.

standalone_binary(
    name = "libggml-narrowmm.so",
    linkopts = [
        "-ldl",
        "-Wl,-soname,libnarrowmm-ggml.so",  # See host/build_plugin.sh.
        "-Wl,-z,nodelete",  # ggml keeps our buffer type for good.
    ],
    exports = "exports.map",
    deps = [":plugin"],
)

narrowmm_library(
    name = "plugin",
    srcs = ["plugin.cc"],
    tags = ["manual"],
    deps = [
        ":steps",
        "//base:status",
        "//llama_cpp/host",
    ],
    alwayslink = True,
)

# All that is the same for every version of ggml.
_STEPS = [
    "buffer",
    "cursor",
    "isa",
    "node",
    "packed_tensor",
    "placement",
    "program",
    "report",
    "step",
    "translate",
]

narrowmm_library(
    name = "steps",
    srcs = [name + ".cc" for name in _STEPS] + glob(["ops/*.cc"]),
    hdrs = [name + ".h" for name in _STEPS] + ["tensors.h"] + glob(["ops/*.h"]),
    local_defines = ["NARROWMM_VERSION='\"%s\"'" % VERSION],
    tags = ["manual"],
    visibility = ["//llama_cpp/host:__pkg__"],
    deps = [
        ":pages",
        ":schedule",
        ":sizes",
        "//attention",
        "//base:memory",
        "//base:status",
        "//base:thread_pool",
        "//experts",
        "//formats:dense_weights",
        "//gemm_fp16",
        "//recurrent",
        "//reduce",
        "//rowwise",
        "//spmm",
        "@abseil-cpp//absl/strings",
    ],
)

narrowmm_library(
    name = "pages",
    srcs = ["pages.cc"],
    hdrs = ["pages.h"],
    deps = [
        ":sizes",
        "@abseil-cpp//absl/strings",
    ],
)

narrowmm_library(
    name = "sizes",
    hdrs = ["sizes.h"],
    visibility = ["//llama_cpp/host:__pkg__"],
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

# The tests run on two versions of ggml.
_VERSIONS = {
    "": "ggml",
    "_on_older": "older_ggml",
}

[narrowmm_test_library(
    name = "test_graph" + suffix,
    hdrs = ["test_graph.h"],
    # That ggml is built for this system's glibc, which is newer than ours.
    linkopts = ["-Wl,--allow-shlib-undefined"],
    tags = ["manual"],
    deps = [
        "//testing:data",
        "@%s//:headers" % ggml,
        "@native_%s//:libraries" % ggml,
    ],
) for suffix, ggml in _VERSIONS.items()]

[narrowmm_test(
    name = name + suffix,
    srcs = srcs,
    data = [
        ":libggml-narrowmm.so",
        "@native_%s//:bin/libggml-cpu.so" % ggml,
    ],
    env = {
        "GGML_CPU": "$(rootpath @native_%s//:bin/libggml-cpu.so)" % ggml,
        "PLUGIN": "$(rootpath :libggml-narrowmm.so)",
    },
    main = name + ".cc",
    tags = ["manual"],
    deps = [
        ":test_graph" + suffix,
        "//base:memory",
        "//formats:dense_weights",
    ],
) for suffix, ggml in _VERSIONS.items() for name, srcs in {
    "plugin_test": [
        "attention_test.cc",
        "loading_test.cc",
        "ops_test.cc",
    ],
    "rpc_test": [],
}.items()]

cc_binary(
    name = "libother_ggml.so",
    testonly = True,
    srcs = ["other_ggml.cc"],
    linkopts = ["-ldl"],
    linkshared = True,
    tags = ["manual"],
    deps = [
        "@ggml//:headers",
        "@native_ggml//:libraries",
    ],
)

narrowmm_test(
    name = "decline_test",
    data = [
        ":libggml-narrowmm.so",
        ":libother_ggml.so",
        "@native_ggml//:bin/libggml-cpu.so",
    ],
    env = {
        "GGML_CPU": "$(rootpath @native_ggml//:bin/libggml-cpu.so)",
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
    tests = [":decline_test"] + [test + suffix for suffix in _VERSIONS for test in [
        ":plugin_test",
        ":rpc_test",
        "//llama_cpp/host:releases_test",
    ]],
)
