load("@rules_cc//cc:cc_library.bzl", "cc_library")

# The shared build's headers are used, since they hold its choice of options.
cc_library(
    name = "abseil",
    srcs = glob(
        ["source/%s/**/*.cc" % part for part in [
            "base",
            "container",
            "crc",
            "debugging",
            "flags",
            "hash",
            "numeric",
            "profiling/internal",
            "status",
            "strings",
            "synchronization",
            "time",
            "types",
        ]],
        exclude = ["source/**/*%s*" % word for word in [
            "_win.",
            "benchmark",
            "builder",
            "matchers",
            "print_hash_of",
            "test",
        ]],
    ),
    copts = ["-w"],
    implementation_deps = ["@abseil-cpp//absl/base"],
    linkstatic = True,
    visibility = ["//visibility:public"],
)
