load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

cc_binary(
    name = "narrowmm",
    visibility = ["//visibility:public"],
    deps = [":main"],
)

narrowmm_library(
    name = "main",
    srcs = ["narrowmm.cc"],
    copts = ["-fexceptions"],
    visibility = ["//c:__pkg__"],
    deps = [
        ":commands",
        "//base:thread_pool",
        "//formats:out_of_memory",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/flags:parse",
        "@abseil-cpp//absl/flags:usage",
    ],
    alwayslink = True,
)

narrowmm_library(
    name = "commands",
    srcs = [
        "kind.cc",
        "multiply.cc",
        "report.cc",
        "weight_file.cc",
    ],
    hdrs = [
        "commands.h",
        "kind.h",
        "weight_file.h",
    ],
    deps = [
        "//formats:dense_weights",
        "//formats:file",
        "//formats:npy",
        "//formats:sparse",
        "//formats:tensors",
        "//internal/runtime",
        "//internal/runtime:timing",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

narrowmm_test(
    name = "narrowmm_test",
    data = [":narrowmm"],
    env = {"NARROWMM": "$(rootpath :narrowmm)"},
    deps = [
        "//formats:file",
        "//formats:npy",
        "//testing",
        "//testing:gguf_writer",
    ],
)
