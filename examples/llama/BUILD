load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

cc_binary(
    name = "llama",
    srcs = ["llama.cc"],
    deps = [":files"],
)

cc_binary(
    name = "divergence",
    srcs = ["divergence.cc"],
    deps = [
        ":files",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

narrowmm_library(
    name = "files",
    srcs = ["files.cc"],
    hdrs = ["files.h"],
    deps = [
        ":model",
        "//examples:program",
        "//formats:model_file",
        "@abseil-cpp//absl/flags:flag",
    ],
)

narrowmm_library(
    name = "model",
    srcs = [
        "load.cc",
        "model.cc",
        "vocabulary.cc",
    ],
    hdrs = [
        "model.h",
        "vocabulary.h",
    ],
    visibility = ["//testing:__pkg__"],
    deps = [
        "//attention",
        "//base:status",
        "//formats:dense_weights",
        "//formats:gguf",
        "//rowwise",
    ],
)

narrowmm_library(
    name = "random_model",
    testonly = True,
    hdrs = ["random_model.h"],
    deps = [
        "//testing:data",
        "//testing:gguf_writer",
    ],
)

narrowmm_test(
    name = "model_test",
    deps = [
        ":model",
        ":random_model",
        "//testing",
    ],
)

narrowmm_test(
    name = "llama_test",
    data = [":llama"],
    env = {"NARROWMM": "$(rootpath :llama)"},
    deps = [
        ":random_model",
        "//cli:program_test",
    ],
)

cc_test(
    name = "same_logits",
    srcs = ["same_logits.cc"],
    deps = [
        ":model",
        ":random_model",
        "//base:thread_pool",
        "//testing:jobs",
    ],
)
