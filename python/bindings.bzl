"""Python's headers, nanobind, and the interpreter that writes the wheel."""

load("//bazel:sources.bzl", "run")

def _python_bindings(ctx):
    prefix = run(ctx, ctx.path(Label("//bazel:environment.sh")), ctx.path(Label(":tools/requirements.txt")).dirname)
    headers = ctx.os.environ.get("NARROWMM_PYTHON_HEADERS")
    ctx.symlink(headers or prefix + "/include/python3.12", "python")
    ctx.symlink(prefix + "/lib/python3.12/site-packages/nanobind", "nanobind")
    for folder in ctx.path(prefix + "/lib/python3.12/site-packages").readdir():
        if folder.basename.startswith("nanobind-"):
            ctx.symlink(folder.get_child("licenses", "LICENSE"), "LICENSE.nanobind")
    ctx.file("interpreter", '#!/bin/sh\nexec "%s/bin/python" -I "$@"\n' % prefix)
    ctx.file("settings.bzl", "DEFINES = %r\nTAG = %r\n" % (
        [] if headers else ["Py_LIMITED_API=0x030C0000"],
        ctx.os.environ["NARROWMM_PYTHON_TAG"] if headers else "cp312-abi3",
    ))
    ctx.symlink(Label(":bindings.BUILD"), "BUILD")

python_bindings = repository_rule(
    implementation = _python_bindings,
    doc = """For the stable ABI, which nanobind has from Python 3.12 on.

    For another ABI, the two variables name its headers and its wheel's tag.""",
    environ = ["NARROWMM_PYTHON_HEADERS", "NARROWMM_PYTHON_TAG"],
    local = True,
)
