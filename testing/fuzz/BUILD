load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

package(default_testonly = True)

narrowmm_library(
    name = "targets",
    srcs = ["targets.cc"],
    hdrs = ["targets.h"],
    deps = [
        "//base:status",
        "//formats:dense_weights",
        "//formats:gguf",
        "//formats:layers",
        "//formats:npy",
        "//formats:safetensors",
        "//formats:safetensors_index",
        "//formats:sparse",
        "//models",
        "//models:random_encoder",
        "//testing:data",
    ],
)

narrowmm_library(
    name = "entry",
    srcs = ["entry.cc"],
    deps = [":targets"],
    alwayslink = True,
)

# The script `run` builds this with clang.
cc_binary(
    name = "fuzzer",
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [":entry"],
)

narrowmm_test(
    name = "replay_test",
    data = glob(["inputs/**"]),
    deps = [
        ":targets",
        "//formats:file",
        "//testing",
    ],
)
