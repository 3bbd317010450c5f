load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "program",
    srcs = ["program.cc"],
    hdrs = ["program.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        "//base:status",
        "//base:thread_pool",
        "//cli:process",
        "//formats:file",
        "//formats:npy",
        "@abseil-cpp//absl/flags:flag",
    ],
    visibility = ["//examples:__subpackages__"],
    deps = [
        "//base",
        "//formats:output",
    ],
)

cc_binary(
    name = "quickstart",
    srcs = ["quickstart.cc"],
    deps = ["//int4_block"],
)

narrowmm_test(
    name = "quickstart_test",
    data = [
        "quickstart.cc",
        ":quickstart",
        "//:README.md",
    ],
    deps = [
        "//formats:file",
        "//testing",
    ],
)
