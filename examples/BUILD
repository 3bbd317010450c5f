load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "program",
    srcs = ["program.cc"],
    hdrs = ["program.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        "//base:thread_pool",
        "//formats:file",
        "//formats:npy",
        "//formats:out_of_memory",
        "//internal/runtime:status",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/flags:parse",
        "@abseil-cpp//absl/flags:usage",
    ],
    visibility = ["//examples:__subpackages__"],
    deps = ["//base"],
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
