load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "narrowmm_test")

cc_binary(
    name = "embed",
    srcs = ["embed.cc"],
    deps = [
        "//base:status",
        "//examples:program",
        "//models",
        "@abseil-cpp//absl/flags:flag",
    ],
)

narrowmm_test(
    name = "embed_test",
    data = [":embed"],
    env = {"NARROWMM": "$(rootpath :embed)"},
    deps = [
        "//cli:program_test",
        "//models",
        "//models:random_encoder",
        "//testing",
    ],
)
