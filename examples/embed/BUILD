load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

cc_binary(
    name = "embed",
    srcs = ["embed.cc"],
    deps = [
        ":encoder",
        "//examples:program",
        "@abseil-cpp//absl/flags:flag",
    ],
)

narrowmm_library(
    name = "encoder",
    srcs = [
        "config.cc",
        "encoder.cc",
        "load.cc",
        "smoothing.cc",
    ],
    hdrs = [
        "config.h",
        "encoder.h",
        "smoothing.h",
    ],
    copts = ["-fexceptions"],
    implementation_deps = [
        "//formats:file",
        "//formats:model_file",
        "//reduce",
        "//rowwise",
        "@nlohmann_json//:json",
    ],
    visibility = ["//benchmarks/peers:__pkg__"],
    deps = [
        "//attention",
        "//base:status",
        "//formats:dense_weights",
    ],
)

narrowmm_test(
    name = "encoder_test",
    data = [":embed"],
    env = {"NARROWMM": "$(rootpath :embed)"},
    deps = [
        ":encoder",
        "//cli:program_test",
        "//formats:file",
        "//testing",
    ],
)
