"""The pinned ggml and its CPU back end, built as llama.cpp builds them, for the tests."""

load("//bazel:sources.bzl", "run")

_BUILD = """
load("@rules_cc//cc:cc_library.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "ggml",
    srcs = ["bin/libggml.so.1", "bin/libggml-base.so.1"],
)

exports_files(["bin/libggml-cpu.so"])
"""

def _ggml_libraries(ctx):
    # A new pin must build it again.
    ctx.read(Label("//llama_cpp:source/requirements.txt"))
    run(ctx, ctx.path(Label("//llama_cpp:compile.sh")), ".")
    ctx.file("BUILD", _BUILD)

ggml_libraries = repository_rule(implementation = _ggml_libraries)
