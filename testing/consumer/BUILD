load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:cc_test.bzl", "cc_test")

[
    cc_test(
        name = family,
        srcs = [family + ".cc"],
        linkstatic = True,
        deps = [
            ":own_headers",
            "@narrowmm//" + family,
        ],
    )
    for family in [
        "attention",
        "gemm_fp16",
        "gemm_int",
        "int4_block",
        "quantize",
        "recurrent",
        "reduce",
        "rowwise",
        "spmm",
    ]
]

# These have the paths of narrowmm's own, less its prefix, and stop the build if
# one of its headers picks them up.
cc_library(
    name = "own_headers",
    hdrs = glob(["*/*.h"]),
)
