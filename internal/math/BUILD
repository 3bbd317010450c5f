load("//bazel:defs.bzl", "narrowmm_kernels", "narrowmm_library", "narrowmm_test")

package(default_visibility = [
    "//attention:__subpackages__",
    "//gemm_fp16:__pkg__",
    "//internal/dense:__pkg__",
    "//models:__pkg__",
    "//recurrent:__pkg__",
    "//rowwise:__pkg__",
])

# Only for sources that narrowmm_kernels compiles.
narrowmm_library(
    name = "math",
    hdrs = glob(["*-inl.h"]),
    deps = [
        ":activation_kernel",
        ":doubles",
        "//internal/simd",
    ],
)

narrowmm_library(
    name = "doubles",
    hdrs = ["doubles.h"],
)

# What both rowwise and the dense epilogue run.
narrowmm_library(
    name = "activation",
    srcs = ["activation.cc"],
    hdrs = ["activation.h"],
    implementation_deps = [":activation_kernels"],
    deps = [
        ":activation_kernel",
        "//internal/runtime",
    ],
)

narrowmm_library(
    name = "activation_kernel",
    hdrs = ["activation_kernel.h"],
)

narrowmm_kernels(
    name = "activation_kernels",
    table = "ActivationKernels",
    deps = [
        ":activation_kernel",
        ":math",
    ],
)

narrowmm_library(
    name = "bare_kernel",
    hdrs = ["bare_kernel.h"],
)

narrowmm_kernels(
    name = "bare_kernels",
    table = "BareKernels",
    visibility = ["//visibility:private"],
    deps = [
        ":bare_kernel",
        ":math",
    ],
)

# With --test_env=NARROWMM_STEP=1 it tries every f32, which takes minutes.
narrowmm_test(
    name = "accuracy_test",
    deps = [
        ":activation",
        ":bare_kernel",
        ":bare_kernels",
        ":doubles",
        "//testing",
    ],
)
