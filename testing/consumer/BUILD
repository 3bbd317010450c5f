# Bazel 7's built-in rules keep narrowmm the only dependency.

[
    # buildifier: disable=native-cc-test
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
        "reduce",
        "rowwise",
        "spmm",
    ]
]

# These have the paths of narrowmm's own, less its prefix, and stop the build if
# one of its headers picks them up.
# buildifier: disable=native-cc-library
cc_library(
    name = "own_headers",
    hdrs = glob(["*/*.h"]),
)
