load("//bazel:defs.bzl", "VERSION", "narrowmm_library")
load("//bazel:standalone.bzl", "standalone_binary")

# All of this is manual, so that //... never fetches Python.

narrowmm_library(
    name = "gil",
    srcs = ["core/gil.cc"],
    hdrs = ["core/gil.h"],
    common_headers = None,
    copts = ["-fno-exceptions"],
    linkstatic = True,
    tags = ["manual"],
    deps = ["@python_bindings//:nanobind_library"],
)

narrowmm_library(
    name = "core",
    srcs = glob(
        ["core/*.cc"],
        exclude = ["core/gil.cc"],
    ),
    hdrs = [
        "core/calls.h",
        "core/casters.h",
    ],
    common_headers = None,
    copts = [
        "-fexceptions",
        "-fvisibility=hidden",
    ],
    linkstatic = True,
    tags = ["manual"],
    deps = [
        ":gil",
        "//base:thread_pool",
        "//c",
        "//formats:file",
        "@python_bindings//:nanobind_library",
    ],
    alwayslink = True,
)

standalone_binary(
    name = "_core.so",
    hosted = True,
    exports = "core/exports.map",
    deps = [":core"],
)

genrule(
    name = "wheel",
    srcs = glob([
        "narrowmm/**/*.py",
        "narrowmm/*.pyi",
    ]) + [
        "narrowmm/py.typed",
        ":_core.so",
        "//:LICENSE",
        "//:README.md",
        "//:pyproject.toml",
        "//c:licenses",
        "//c:narrowmm",
        "//llama_cpp:libggml-narrowmm.so",
        "@python_bindings//:LICENSE.nanobind",
        "@python_bindings//:LICENSE.robin_map",
        "@python_bindings//:tag",
    ],
    # A wheel's name depends on the interpreter, so this holds the wheel.
    outs = ["wheel.tar"],
    cmd = "$(location @python_bindings//:interpreter) $(location assemble.py) $@ %s $(SRCS)" % VERSION,
    tags = ["manual"],
    tools = [
        "assemble.py",
        "@python_bindings//:interpreter",
    ],
)
