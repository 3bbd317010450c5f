load("//bazel:defs.bzl", "narrowmm_library", "narrowmm_test")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

# What every test uses.
narrowmm_library(
    name = "testing",
    srcs = ["allocations.cc"],
    hdrs = [
        "allocations.h",
        "bytes.h",
        "executors.h",
        "isa_test.h",
        "matchers.h",
    ],
    deps = [
        ":data",
        "//base",
        "@googletest//:gtest",
    ],
    # It replaces operator new.
    alwayslink = True,
)

# The part that needs no GoogleTest, for benchmarks too.
narrowmm_library(
    name = "data",
    srcs = [
        "guarded.cc",
        "oracle.cc",
    ],
    hdrs = [
        "guarded.h",
        "oracle.h",
        "random.h",
    ],
    deps = ["//base"],
)

narrowmm_library(
    name = "dense_suite",
    srcs = ["dense_suite.cc"],
    hdrs = ["dense_suite.h"],
    deps = [":testing"],
    # It registers tests.
    alwayslink = True,
)

narrowmm_library(
    name = "symbols_test_main",
    srcs = ["symbols_test.cc"],
    deps = ["@googletest//:gtest_main"],
    alwayslink = True,
)

narrowmm_test(
    name = "guarded_test",
    deps = [":testing"],
)
