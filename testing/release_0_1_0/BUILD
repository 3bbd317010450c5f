# What release 0.1.0 promised: that code written against it still builds, and
# gets the same bits. Never edit this package. If it fails, the library has
# broken that promise; a later release gets a package of its own.
#
# So that it never needs an edit, it uses the public targets alone and makes its
# own inputs. It leaves open what may change: which instruction sets there are,
# what is refused and in which words, how much scratch a call takes, and how
# imported tensors are packed.

load("@rules_cc//cc:cc_test.bzl", "cc_test")

cc_test(
    name = "release_0_1_0",
    srcs = [
        "base_test.cc",
        "blockwise_test.cc",
        "cli_test.cc",
        "files.cc",
        "files.h",
        "formats_test.cc",
        "gemm_fp16_test.cc",
        "gemm_int_test.cc",
        "import_test.cc",
        "inputs.h",
        "products.h",
        "quantize_test.cc",
        "reduce_test.cc",
        "spmm_test.cc",
        "trial.cc",
        "trial.h",
    ],
    copts = ["-ffp-contract=off"],
    data = ["//cli:narrowmm"],
    env = {"NARROWMM": "$(rootpath //cli:narrowmm)"},
    deps = [
        "//:narrowmm",
        "//base",
        "//base:packed",
        "//base:thread_pool",
        "//formats:dense_weights",
        "//formats:file",
        "//formats:gguf",
        "//formats:matmul_nbits",
        "//formats:npy",
        "//formats:safetensors",
        "//formats:sparse",
        "//formats:tensor",
        "//gemm_fp16",
        "//gemm_int",
        "//int4_block",
        "//quantize",
        "//reduce",
        "//spmm",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@googletest//:gtest_main",
    ],
)
