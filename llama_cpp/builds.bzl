"""Two builds of the pinned llama.cpp, for the tests."""

load("//bazel:sources.bzl", "run")

_BUILD = """
load("@rules_cc//cc:cc_library.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "libraries",
    srcs = glob(["bin/libggml.so.1", "bin/libggml-base.so.1", "bin/libllama.so.1"], allow_empty = True),
    hdrs = glob(["include/*.h"]),
    includes = ["include"],
)

exports_files(glob(["bin/*"]))
"""

def _llama_cpp_build(ctx):
    # A new pin must build it again.
    ctx.read(Label("//llama_cpp:source/requirements.txt"))
    recipe = ctx.path(Label("//llama_cpp:source/requirements.txt")).dirname
    prefix = run(ctx, ctx.path(Label("//bazel:environment.sh")), recipe)
    run(ctx, ctx.path(Label("//llama_cpp:compile.sh")), *ctx.attr.arguments)
    ctx.symlink(prefix + "/source/include", "include")
    ctx.file("BUILD", _BUILD)

llama_cpp_build = repository_rule(
    implementation = _llama_cpp_build,
    attrs = {"arguments": attr.string_list(doc = "Of compile.sh, with `.` as its folder.")},
)
