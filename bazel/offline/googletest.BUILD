cc_library(
    name = "gtest",
    srcs = [
        "lib/libgmock.so.1.18.0",
        "lib/libgtest.so.1.18.0",
    ],
    hdrs = glob(["include/**"]),
    includes = ["include"],
    linkopts = ["-pthread"],
    visibility = ["//visibility:public"],
)

cc_library(
    name = "gtest_main",
    srcs = ["lib/libgmock_main.so.1.18.0"],
    visibility = ["//visibility:public"],
    deps = [":gtest"],
)
