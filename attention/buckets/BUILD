load("//bazel:defs.bzl", "DOT_PRODUCT_SETS", "VECTOR_SETS", "narrowmm_kernels", "narrowmm_library")

# Attention over keys and values that are stored as plain rows.
narrowmm_library(
    name = "buckets",
    srcs = [
        "attend.cc",
        "bucket.cc",
        "key_index.cc",
        "plan.cc",
        "task.cc",
    ],
    hdrs = [
        "attend.h",
        "bucket.h",
        "carver.h",
        "key_index.h",
        "key_order.h",
        "plan.h",
        "sequence.h",
        "task.h",
    ],
    implementation_deps = [
        ":integer_kernels",
        ":kernels",
        "//internal/math:doubles",
    ],
    visibility = ["//attention:__pkg__"],
    deps = [
        ":kernel",
        "//attention:arguments",
    ],
)

narrowmm_library(
    name = "kernel",
    hdrs = ["kernel.h"],
    deps = [
        "//attention:formats",
        "//internal/runtime:sizes",
    ],
)

narrowmm_library(
    name = "parts",
    hdrs = [
        "bucket-inl.h",
        "panels-inl.h",
        "products-inl.h",
        "tile-inl.h",
        "transpose-inl.h",
    ],
    deps = [
        ":kernel",
        "//attention:scores",
        "//internal/math",
        "//internal/simd",
    ],
)

narrowmm_kernels(
    name = "kernels",
    table = "BucketKernels",
    deps = [":parts"],
)

narrowmm_kernels(
    name = "integer_kernels",
    sets = VECTOR_SETS + DOT_PRODUCT_SETS,
    table = "IntegerScoreKernels",
    deps = [":parts"],
)
