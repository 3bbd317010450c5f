load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

# What a user needs to build the plug-in for a source tree.
filegroup(
    name = "tree_kit",
    srcs = [
        "build_plugin.sh",
        "functions.h",
        "layout.h",
        "tree.cc",
    ],
    visibility = ["//c:__pkg__"],
)

narrowmm_library(
    name = "host",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "releases.cc",
            "tree.cc",
            "*_test.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    # A field is reached through whatever memory holds its struct.
    copts = ["-fno-strict-aliasing"],
    tags = ["manual"],
    visibility = ["//llama_cpp:__pkg__"],
    deps = [
        ":releases",
        "//base:status",
        "//llama_cpp:sizes",
        "//llama_cpp:steps",
        "@abseil-cpp//absl/strings",
    ],
)

narrowmm_library(
    name = "releases",
    srcs = ["releases.cc"],
    hdrs = [
        "functions.h",
        "layout.h",
        "releases.h",
    ],
    deps = ["@abseil-cpp//absl/types:span"],
)

[narrowmm_test(
    name = "releases_test" + suffix,
    srcs = [
        "functions.h",
        "layout.h",
        "tree.cc",
    ],
    main = "releases_test.cc",
    tags = ["manual"],
    visibility = ["//llama_cpp:__pkg__"],
    deps = [
        ":releases",
        ggml + "//:headers",
    ],
) for suffix, ggml in {
    "": "@ggml",
    "_on_older": "@older_ggml",
}.items()]
