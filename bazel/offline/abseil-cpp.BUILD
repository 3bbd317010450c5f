cc_library(
    name = "absl",
    srcs = glob(
        ["lib/libabsl_*.so.*"],
        exclude = [
            "lib/*matchers*",
            "lib/*mock*",
            "lib/*test*",
        ],
    ),
    hdrs = glob(["include/**"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
