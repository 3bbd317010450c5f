load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("//bazel:defs.bzl", "TEST_COPTS", "narrowmm_library", "narrowmm_test", "narrowmm_test_library")
load("//bazel:precompiled.bzl", "precompiled_header")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

precompiled_header(
    name = "common_headers",
    testonly = True,
    src = "common_headers.cc",
    copts = TEST_COPTS,
    deps = [
        "//bazel:common_headers",
        "@googletest//:gtest",
    ],
)

# What every test uses.
narrowmm_test_library(
    name = "testing",
    srcs = ["allocations.cc"],
    hdrs = [
        "allocations.h",
        "executors.h",
        "host_threads.h",
        "isa_test.h",
        "matchers.h",
    ],
    # Or a sanitizer's operator new would come before the one here.
    linkstatic = True,
    deps = [
        ":bytes",
        ":data",
        ":task_probe",
        "//base",
        "//internal/runtime",
        "@googletest//:gtest",
    ],
    # It replaces operator new.
    alwayslink = True,
)

# The part that needs no GoogleTest, for benchmarks too.
narrowmm_library(
    name = "data",
    srcs = [
        "guarded.cc",
        "oracle.cc",
    ],
    hdrs = [
        "guarded.h",
        "narrow.h",
        "oracle.h",
        "random.h",
    ],
    deps = [
        "//base",
        "//quantize:quantization",
    ],
)

narrowmm_test_library(
    name = "dense_suite",
    srcs = ["dense_suite.cc"],
    hdrs = ["dense_suite.h"],
    implementation_deps = ["//rowwise"],
    deps = [":testing"],
    # It registers tests.
    alwayslink = True,
)

narrowmm_library(
    name = "block_oracle",
    srcs = [
        "block_oracle.cc",
        "gguf_blocks.cc",
    ],
    hdrs = [
        "block_oracle.h",
        "gguf_blocks.h",
    ],
    deps = [
        ":data",
        "//internal/blockwise/codecs:grids",
        "//quantize",
    ],
)

narrowmm_library(
    name = "dense_formats",
    srcs = ["dense_formats.cc"],
    hdrs = ["dense_formats.h"],
    implementation_deps = [":block_oracle"],
    deps = [
        ":data",
        "//formats:dense_weights",
    ],
)

narrowmm_library(
    name = "task_probe",
    hdrs = ["task_probe.h"],
    deps = [
        "//base",
        "//internal/runtime",
    ],
)

filegroup(
    name = "golden_files",
    srcs = glob([
        "golden/*.bin",
        "golden/*.nmm",
        "golden/*.safetensors",
        "golden/encoder/*",
    ]),
)

narrowmm_library(
    name = "bytes",
    hdrs = ["bytes.h"],
)

narrowmm_library(
    name = "folder",
    hdrs = ["folder.h"],
    deps = ["@googletest//:gtest"],
)

narrowmm_library(
    name = "safetensors_writer",
    hdrs = ["safetensors_writer.h"],
    deps = [
        ":bytes",
        "@abseil-cpp//absl/strings",
    ],
)

narrowmm_library(
    name = "gguf_writer",
    hdrs = ["gguf_writer.h"],
    deps = [":bytes"],
)

narrowmm_test_library(
    name = "symbols_test_main",
    srcs = ["symbols_test.cc"],
    deps = ["@googletest//:gtest_main"],
    alwayslink = True,
)

narrowmm_test(
    name = "packed_test",
    data = [":golden_files"],
    deps = [
        ":testing",
        "//:narrowmm",
        "//formats:dense_weights",
        "//formats:file",
    ],
)

# Other people's files, which are not in the project. To run it:
#   ./bazelw test //testing:real_data_test --test_env=NARROWMM_DATA=/their/folder
narrowmm_test(
    name = "real_data_test",
    tags = ["manual"],
    deps = [
        ":testing",
        "//examples/llama:model",
        "//formats:dense_weights",
        "//formats:file",
        "//formats:gguf",
        "//formats:npy",
        "//formats:safetensors",
        "//formats:sparse",
    ],
)

narrowmm_test(
    name = "guarded_test",
    deps = [":testing"],
)

narrowmm_library(
    name = "jobs",
    srcs = [
        "jobs.cc",
        "layer_jobs.cc",
        "model_jobs.cc",
    ],
    hdrs = [
        "draw.h",
        "jobs.h",
        "layer_jobs.h",
        "model_jobs.h",
    ],
    implementation_deps = [
        ":block_oracle",
        "//:narrowmm",
        "//base:packed",
        "//formats:dense_weights",
    ],
    deps = [":data"],
)

narrowmm_library(
    name = "c_support",
    hdrs = ["c_support.h"],
    deps = [
        ":data",
        "//c:header",
    ],
)

# same_bits, for a program that links the C interface to make its calls.
narrowmm_library(
    name = "same_bits_through_c",
    srcs = [
        "jobs.cc",
        "layer_jobs.cc",
        "model_jobs.cc",
        "same_bits.cc",
    ],
    hdrs = [
        "draw.h",
        "jobs.h",
        "layer_jobs.h",
        "model_jobs.h",
        "model_through_c.h",
        "through_c.h",
    ],
    linkstatic = True,
    local_defines = ["NARROWMM_THROUGH_C"],
    tags = ["manual"],
    deps = [
        ":block_oracle",
        ":c_support",
        "//:narrowmm",
        "//base:packed",
        "//formats:dense_weights",
    ],
    alwayslink = True,
)

exports_files(["golden/hashes.txt"])

cc_test(
    name = "same_bits",
    srcs = ["same_bits.cc"],
    args = ["$(rootpath golden/hashes.txt)"],
    data = ["golden/hashes.txt"],
    deps = [":jobs"],
)

narrowmm_test(
    name = "placement_test",
    shard_count = 2,
    deps = [
        ":jobs",
        ":testing",
    ],
)

narrowmm_test(
    name = "threads_test",
    shard_count = 3,
    deps = [
        ":jobs",
        ":testing",
        "//base:thread_pool",
    ],
)

narrowmm_test(
    name = "dispatch_test",
    deps = [
        ":jobs",
        ":testing",
    ],
)

narrowmm_test(
    name = "guest_test",
    deps = [
        ":jobs",
        ":testing",
        "//:narrowmm",
        "//formats:sparse",
        "//formats:tensor",
    ],
)

narrowmm_test(
    name = "exact_products_test",
    deps = [
        ":block_oracle",
        ":testing",
        "//:narrowmm",
    ],
)

narrowmm_test(
    name = "select_test",
    deps = [
        ":dense_formats",
        ":testing",
    ],
)

narrowmm_test_library(
    name = "host_problem",
    srcs = ["host_problem.cc"],
    hdrs = ["host_problem.h"],
    deps = [
        ":testing",
        "//attention",
    ],
)
