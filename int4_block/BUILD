load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "int4_block",
    srcs = [
        "int4_block.cc",
        "pack.cc",
        "view.cc",
    ],
    hdrs = ["int4_block.h"],
    implementation_deps = [
        ":amx_kernels",
        ":fit_kernels",
        ":kernel",
        "//internal/blockwise:quantize",
        "//internal/blockwise/codecs:int4",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:packed",
        "//internal/blockwise",
        "//quantize",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = ["kernel.h"],
    deps = [
        "//internal/blockwise:fit_block",
        "//internal/blockwise:tables",
    ],
)

narrowmm_kernels(
    name = "fit_kernels",
    table = "Int4FitKernels",
    deps = [
        ":kernel",
        "//internal/blockwise:fit_column",
    ],
)

narrowmm_kernels(
    name = "amx_kernels",
    sets = ["amx"],
    table = "AmxInt4Kernels",
    deps = [
        ":kernel",
        "//internal/blockwise:kernel",
    ],
)

narrowmm_test(
    name = "int4_block_test",
    deps = [
        ":int4_block",
        "//testing:dense_suite",
    ],
)

narrowmm_test(
    name = "pack_test",
    deps = [
        ":int4_block",
        "//testing",
    ],
)

narrowmm_benchmark(
    name = "int4_block_benchmark",
    deps = [":int4_block"],
)
