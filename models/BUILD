load("@rules_cc//cc:cc_test.bzl", "cc_test")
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
        "//formats:settings",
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

narrowmm_library(
    name = "random_encoder",
    testonly = True,
    srcs = ["random_encoder.cc"],
    hdrs = ["random_encoder.h"],
    visibility = [
        "//c:__pkg__",
        "//examples/embed:__pkg__",
        "//testing/fuzz:__pkg__",
    ],
    deps = [
        "//testing:data",
        "//testing:safetensors_writer",
    ],
)

narrowmm_test_library(
    name = "oracle",
    srcs = ["oracle.cc"],
    hdrs = ["oracle.h"],
    deps = [":random_encoder"],
)

narrowmm_test(
    name = "encoder_test",
    deps = [
        ":models",
        ":oracle",
        "//testing",
        "//testing:folder",
    ],
)

cc_test(
    name = "same_vectors",
    srcs = ["same_vectors.cc"],
    deps = [
        ":models",
        ":random_encoder",
        "//base:thread_pool",
        "//testing:jobs",
    ],
)
