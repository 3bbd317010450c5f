load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "experts",
    srcs = [
        "input_rows.cc",
        "mixture.cc",
    ],
    hdrs = [
        "experts.h",
        "input_rows.h",
        "mixture.h",
    ],
    implementation_deps = [
        ":schedule",
        "//internal/runtime",
        "//internal/runtime:packed_bytes",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//internal/any_weights",
        "//quantize",
    ],
)

narrowmm_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = ["//internal/dense"],
)

narrowmm_test(
    name = "experts_test",
    deps = [
        ":experts",
        "//testing",
        "//testing:dense_formats",
    ],
)
