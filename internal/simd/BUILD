load("//bazel:defs.bzl", "narrowmm_kernel_headers", "narrowmm_library")

package(default_visibility = ["//:__subpackages__"])

# Only for sources that narrowmm_kernels compiles.
narrowmm_library(
    name = "simd",
    hdrs = glob(
        [
            "*.h",
            "sets/*.h",
        ],
        exclude = ["amx.h"],
    ),
    deps = [
        ":amx",
        "//base:headers",
        "//internal/runtime:kernel_table",
        "//internal/runtime:sizes",
        "@highway//:hwy",
    ],
)

narrowmm_library(
    name = "amx",
    hdrs = ["amx.h"],
)

narrowmm_kernel_headers(
    name = "common_headers",
    deps = [":simd"],
)
