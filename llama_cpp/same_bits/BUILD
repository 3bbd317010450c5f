load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "narrowmm_library")

narrowmm_library(
    name = "ways",
    testonly = True,
    srcs = ["ways.cc"],
    hdrs = ["ways.h"],
    tags = ["manual"],
    deps = [
        "@abseil-cpp//absl/types:span",
        "@ggml//:headers",
        "@plain_llama_cpp//:libraries",
    ],
)

cc_binary(
    name = "try_ways",
    testonly = True,
    srcs = ["try_ways.cc"],
    # That llama.cpp is built for this system's glibc, which is newer than ours.
    linkopts = ["-Wl,--allow-shlib-undefined"],
    tags = ["manual"],
    deps = [
        ":ways",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/flags:parse",
        "@abseil-cpp//absl/strings",
    ],
)
