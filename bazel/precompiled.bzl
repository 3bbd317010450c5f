"""GCC's precompiled headers, which the checkout's own .bazelrc turns on.

Parsing Abseil, GoogleTest and the intrinsics again for each source would take a
third of the build. They are off in a consumer's build, so testing/consumer also
shows that each source includes what it needs.
"""

load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

# Without it, a change to a header that was precompiled would rebuild nothing.
_LIST_HEADERS = "-fpch-deps"

def _header_pair(ctx):
    """Gives the compiler's output the name under which GCC looks for it."""
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    compiled = ctx.actions.declare_file(header.basename + ".gch")
    ctx.actions.symlink(output = header, target_file = ctx.file.src)
    ctx.actions.symlink(
        output = compiled,
        target_file = ctx.attr.compiled[OutputGroupInfo].compilation_outputs.to_list()[0],
    )
    return [CcInfo(compilation_context = cc_common.merge_compilation_contexts(compilation_contexts = [
        cc_common.create_compilation_context(headers = depset([ctx.file.src, header, compiled])),
        ctx.attr.compiled[CcInfo].compilation_context,
    ]))]

_header_pair_rule = rule(
    implementation = _header_pair,
    attrs = {"compiled": attr.label(), "src": attr.label(allow_single_file = True)},
)

def precompiled_header(name, src, copts, deps, local_defines = [], testonly = False):
    """Precompiles what `src` includes.

    Args:
      name: The target's name.
      src: A source that has only includes.
      copts: Those of the sources that will use it.
      deps: What it includes.
      local_defines: Those of the sources that will use it.
      testonly: Whether `deps` are.
    """
    cc_library(
        name = name + "_compiled",
        testonly = testonly,
        srcs = [src],
        copts = copts + ["-xc++-header", _LIST_HEADERS],
        linkstatic = True,
        local_defines = local_defines,
        tags = ["manual"],
        deps = deps,
    )
    _header_pair_rule(
        name = name,
        testonly = testonly,
        src = src,
        compiled = name + "_compiled",
        tags = ["manual"],
        visibility = ["//:__subpackages__"],
    )

def with_precompiled(header):
    """What a target adds to its attributes to use a precompiled_header.

    Args:
      header: Its label, as a string.

    Returns:
      A struct of `copts` and `deps`.
    """
    label = Label(header)
    path = "/".join([p for p in ["$(BINDIR)", label.workspace_root, label.package, label.name + ".h"] if p])

    def if_on(values):
        return select({Label("//bazel:precompile"): values, "//conditions:default": []})

    return struct(
        copts = if_on(["-include", path, "-Winvalid-pch", _LIST_HEADERS]),
        deps = if_on([label]),
    )
