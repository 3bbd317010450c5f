load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("//bazel:defs.bzl", "VERSION", "narrowmm_library", "narrowmm_test")
load("//bazel:standalone.bzl", "standalone_binary")

narrowmm_library(
    name = "c",
    srcs = [
        "attention.cc",
        "boundary.cc",
        "context.cc",
        "encoder.cc",
        "experts.cc",
        "file.cc",
        "import.cc",
        "matmul.cc",
        "matmul_options.cc",
        "open_files.cc",
        "operands.cc",
        "quantize.cc",
        "recurrent.cc",
        "reduce.cc",
        "rowwise.cc",
        "spmm.cc",
        "weights.cc",
    ],
    hdrs = ["narrowmm.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":private_headers",
        "//base:packed",
        "//base:thread_pool",
        "//formats:dense_import",
        "//formats:format_table",
        "//formats:matmul_nbits",
        "//formats:sparse",
        "//internal/os:thread",
    ],
    local_defines = ["NARROWMM_VERSION='\"%s\"'" % VERSION],
    visibility = ["//visibility:public"],
    alwayslink = True,
)

narrowmm_library(
    name = "private_headers",
    hdrs = [
        "boundary.h",
        "handles.h",
        "import_options.h",
        "matmul_options.h",
        "open_files.h",
        "operands.h",
    ],
    deps = [
        ":header",
        "//:narrowmm",
        "//formats:dense_weights",
        "//formats:model_file",
        "//internal/runtime",
        "//models",
    ],
)

narrowmm_library(
    name = "header",
    hdrs = ["narrowmm.h"],
    visibility = ["//testing:__pkg__"],
)

filegroup(
    name = "licenses",
    srcs = [
        "package/LICENSE.nlohmann_json",
        "package/NOTICE",
    ],
    visibility = ["//python:__pkg__"],
)

# What follows is manual, so that //... never fetches Abseil's sources.

standalone_binary(
    name = "libnarrowmm.so.0",
    linkopts = ["-Wl,-soname,libnarrowmm.so.0"],
    exports = "exports.map",
    deps = [
        ":c",
        ":static_tls",
    ],
)

narrowmm_library(
    name = "static_tls",
    srcs = ["static_tls.cc"],
    common_headers = None,  # They were compiled with other flags.
    # AArch64 uses descriptors by default.
    copts = select({
        "@platforms//cpu:x86_64": ["-mtls-dialect=gnu2"],
        "//conditions:default": [],
    }),
    tags = ["manual"],
    alwayslink = True,
)

standalone_binary(
    name = "narrowmm",
    deps = ["//cli:main"],
)

genrule(
    name = "static",
    srcs = [":libnarrowmm.so.0_archives"],
    outs = ["libnarrowmm.a"],
    cmd = "CC=$(CC) AR=$(AR) OBJCOPY=$(OBJCOPY) $(location package/seal.sh) $@ $(SRCS)",
    tags = ["manual"],
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
    tools = ["package/seal.sh"],
)

genrule(
    name = "package",
    srcs = glob(
        ["package/*"],
        exclude = ["package/*.sh"],
    ) + [
        "narrowmm.h",
        ":libnarrowmm.so.0",
        ":narrowmm",
        ":static",
        "//:LICENSE",
        "//llama_cpp:libggml-narrowmm.so",
        "//llama_cpp/host:tree_kit",
    ],
    outs = ["narrowmm.tar.gz"],
    cmd = "$(location package/assemble.sh) $@ %s $(SRCS)" % VERSION,
    tags = ["manual"],
    tools = ["package/assemble.sh"],
    visibility = ["//visibility:public"],
)

narrowmm_test(
    name = "narrowmm_test",
    data = ["//testing:golden_files"],
    deps = [
        ":c",
        "//formats:dense_weights",
        "//formats:file",
        "//testing",
        "//testing:c_support",
        "//testing:gguf_writer",
    ],
)

narrowmm_test(
    name = "errors_test",
    deps = [
        ":c",
        "//testing",
        "//testing:c_support",
    ],
)

narrowmm_test(
    name = "memory_test",
    data = [
        "narrowmm.h",
        "//testing:golden_files",
    ],
    deps = [
        ":c",
        "//formats:file",
        "//models:random_encoder",
        "//testing",
        "//testing:c_support",
        "//testing:folder",
        "//testing:gguf_writer",
        "//testing:safetensors_writer",
    ],
)

narrowmm_test(
    name = "file_test",
    data = ["//testing:golden_files"],
    deps = [
        ":c",
        "//testing",
        "//testing:c_support",
        "//testing:folder",
        "//testing:safetensors_writer",
    ],
)

# The golden hashes, from the library that the package has.
cc_test(
    name = "same_bits",
    srcs = [":libnarrowmm.so.0"],
    args = ["$(rootpath //testing:golden/hashes.txt)"],
    data = ["//testing:golden/hashes.txt"],
    tags = ["manual"],
    deps = ["//testing:same_bits_through_c"],
)
