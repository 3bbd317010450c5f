load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

cc_binary(
    name = "llama",
    srcs = ["llama.cc"],
    deps = [
        ":model",
        "//base:thread_pool",
        "//formats:file",
        "//formats:npy",
        "//formats:out_of_memory",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/flags:parse",
        "@abseil-cpp//absl/flags:usage",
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
    # Lets the compiler vectorize the sums of attention.
    copts = ["-fopenmp-simd"],
    visibility = ["//testing:__pkg__"],
    deps = [
        "//formats:dense_weights",
        "//formats:gguf",
        "//internal/runtime:status",
    ],
)

narrowmm_test(
    name = "model_test",
    deps = [
        ":model",
        "//testing",
        "//testing:gguf_writer",
    ],
)
