load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "int4_block",
    srcs = [
        "int4_block.cc",
        "pack.cc",
    ],
    hdrs = ["int4_block.h"],
    implementation_deps = [
        ":kernels",
        "//quantize:block_matmul",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base/blockwise",
        "//quantize",
    ],
)

narrowmm_kernels(
    name = "kernels",
    hdrs = [
        "amx-inl.h",
        "fit-inl.h",
        "kernels-inl.h",
    ],
    avx512 = [
        "avx512",
        "avx512_vnni",
    ],
    deps = ["//base/blockwise:kernel"],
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
