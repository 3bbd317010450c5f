load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "narrowmm_test")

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
