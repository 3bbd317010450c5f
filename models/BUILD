load("//bazel:defs.bzl", "narrowmm_kernels", "narrowmm_library", "narrowmm_test", "narrowmm_test_library")

narrowmm_library(
    name = "models",
    srcs = [
        "batch.cc",
        "config.cc",
        "crew.cc",
        "encoder.cc",
        "load.cc",
        "pooling.cc",
        "tensor_reader.cc",
    ],
    hdrs = ["encoder.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":kernels",
        ":private_headers",
        "//base:status",
        "//formats:file",
        "//formats:model_paths",
        "//formats:out_of_memory",
        "//rowwise",
        "@highway//:hwy",
        "@nlohmann_json//:json",
    ],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)

narrowmm_library(
    name = "private_headers",
    hdrs = [
        "architectures.h",
        "batch.h",
        "config.h",
        "crew.h",
        "encoder.h",
        "model.h",
        "pooling.h",
        "tensor_reader.h",
    ],
    deps = [
        ":kernel",
        "//formats:dense_weights",
        "//formats:model_file",
        "//internal/runtime",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = ["kernel.h"],
    deps = ["//internal/runtime:sizes"],
)

narrowmm_library(
    name = "kernel_parts",
    hdrs = glob(["*-inl.h"]),
    deps = [
        ":kernel",
        "//internal/dense:kernel",
        "//internal/math",
    ],
)

narrowmm_kernels(
    name = "kernels",
    table = "EncoderKernels",
    deps = [":kernel_parts"],
)
