load("@rules_cc//cc:cc_library.bzl", "cc_library")

cc_library(
    name = "headers",
    hdrs = glob([
        "source/include/*.h",
        "source/src/*.h",
        "source/src/ggml-cpu/*.h",
    ]),
    includes = [
        "source/include",
        "source/src",
    ],
    visibility = ["//visibility:public"],
)
