"""Builds of llama.cpp, for the tests."""

load("//bazel:sources.bzl", "run")

_BUILD = """
load("@rules_cc//cc:cc_library.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "libraries",
    srcs = glob(["bin/libggml.so.{major}", "bin/libggml-base.so.{major}", "bin/libllama.so.{major}"], allow_empty = True),
    hdrs = glob(["include/*.h"]),
    includes = ["include"],
)

exports_files(glob(["bin/*"]))
"""

def _llama_cpp_build(ctx):
    # A new pin must build it again.
    ctx.read(ctx.attr.requirements)
    recipe = ctx.path(ctx.attr.requirements).dirname
    prefix = run(ctx, ctx.path(Label("//bazel:environment.sh")), recipe)
    run(ctx, ctx.path(Label("//llama_cpp:compile.sh")), *(ctx.attr.options + ["--tree", prefix + "/source", "."] + ctx.attr.targets))
    ctx.symlink(prefix + "/source/include", "include")
    ctx.file("BUILD", _BUILD.format(major = ctx.attr.major))

llama_cpp_build = repository_rule(
    implementation = _llama_cpp_build,
    attrs = {
        "major": attr.int(doc = "The version in its libraries' sonames.", default = 1),
        "options": attr.string_list(doc = "Of compile.sh."),
        "requirements": attr.label(default = "//llama_cpp:source/requirements.txt"),
        "targets": attr.string_list(doc = "Besides ggml's."),
    },
)
