cc_library(
    name = "benchmark",
    srcs = ["lib/libbenchmark.so.1"],
    hdrs = glob(["include/**"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
