cc_library(
    name = "hwy",
    srcs = ["lib/libhwy.so.1"],
    hdrs = glob(["include/**"]),
    defines = ["HWY_SHARED_DEFINE"],
    includes = ["include"],
    visibility = ["//visibility:public"],
)
