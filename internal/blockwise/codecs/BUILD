load("//bazel:defs.bzl", "DOT_PRODUCT_SETS", "VECTOR_SETS", "narrowmm_kernels", "narrowmm_library")

# For each class of weights: each source, and the struct that it exports.
_CODECS = {
    "block_int8": {
        "iq1_m": "Iq1MCodec",
        "iq1_s": "Iq1SCodec",
        "iq2_s": "Iq2SCodec",
        "iq2_xs": "Iq2XsCodec",
        "iq2_xxs": "Iq2XxsCodec",
        "iq3_s": "Iq3SCodec",
        "iq3_xxs": "Iq3XxsCodec",
        "iq4_nl": "Iq4NlCodec",
        "iq4_xs": "Iq4XsCodec",
        "mxfp4": "Mxfp4Codec",
        "nvfp4": "Nvfp4Codec",
        "q1_0": "Q1Codec",
        "q2_0": "Q2SymmetricCodec",
        "q2_k": "Q2KCodec",
        "q3_k": "Q3KCodec",
        "q5_0": "Q5SymmetricCodec",
        "q5_1": "Q5OffsetCodec",
        "q5_k": "Q5KCodec",
        "q6_k": "Q6KCodec",
        "q8_0": "Q8SymmetricCodec",
        "tq1_0": "Tq1Codec",
        "tq2_0": "Tq2Codec",
    },
    "int4": {
        "q4_0": "Q4SymmetricCodec",
        "q4_1": "Q4OffsetCodec",
        "q4_k": "Q4KCodec",
    },
}

[
    narrowmm_library(
        name = name,
        hdrs = ["codecs.h"],
        implementation_deps = codecs.keys(),
        visibility = [
            "//formats:__pkg__",
            "//gemm_int:__pkg__",
            "//int4_block:__pkg__",
        ],
        deps = ["//internal/blockwise:tables"],
    )
    for name, codecs in _CODECS.items()
]

narrowmm_library(
    name = "grids",
    hdrs = ["grids.h"],
    visibility = ["//testing:__pkg__"],
)

narrowmm_library(
    name = "kernel",
    hdrs = ["codecs.h"] + glob(["*-inl.h"]),
    visibility = ["//internal/blockwise:__pkg__"],
    deps = [
        ":grids",
        "//internal/blockwise:kernel",
    ],
)

[
    narrowmm_kernels(
        name = name,
        sets = VECTOR_SETS + DOT_PRODUCT_SETS,
        table = table,
        deps = [":kernel"],
    )
    for codecs in _CODECS.values()
    for name, table in codecs.items()
]
