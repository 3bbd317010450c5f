cc_library(
    name = "hwy",
    srcs = ["lib/libhwy.so.1"],
    hdrs = glob(["include/**"]),
    defines = ["HWY_SHARED_DEFINE"],
    includes = ["include"],
    visibility = ["//visibility:public"],
)

cc_library(
    name = "thread_pool",
    srcs = ["lib/libhwy_contrib.so.1"],
    linkopts = ["-pthread"],
    visibility = ["//visibility:public"],
    deps = [":hwy"],
)
