load("@rules_cc//cc:cc_binary.bzl", "cc_binary")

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
