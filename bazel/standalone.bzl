"""Libraries and programs that need nothing at run time but the C library."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

_SPECS = "//bazel:no_rpath.specs"

def _with_bazelw(values):
    return select({Label("//bazel:shared_abseil"): values, "//conditions:default": []})

def _static_only(ctx):
    inputs = cc_common.merge_cc_infos(
        cc_infos = [dep[CcInfo] for dep in ctx.attr.deps],
    ).linking_context.linker_inputs.to_list()
    libraries = [
        library
        for linker_input in inputs
        for library in linker_input.libraries
        if library.pic_static_library or library.static_library
    ]
    linker_input = cc_common.create_linker_input(
        owner = ctx.label,
        libraries = depset(libraries),
    )
    return [
        CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset([linker_input]))),
        DefaultInfo(files = depset([
            library.pic_static_library or library.static_library
            for library in libraries
        ])),
    ]

_static_only_rule = rule(
    implementation = _static_only,
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
)

def static_libraries(name, deps):
    """All that `deps` link, as archives. Building it may download Abseil's sources.

    Args:
      name: The target's name.
      deps: C++ libraries.
    """
    _static_only_rule(
        name = name,
        deps = deps + _with_bazelw(["@abseil_sources//:abseil"]),
        tags = ["manual"],
    )

def standalone_binary(name, deps, exports = None, linkopts = [], hosted = False):
    """A program, or with `exports` a shared library.

    Args:
      name: The file's name.
      deps: C++ libraries. Those with main or an exported symbol must be alwayslink.
      exports: A version script that names the library's symbols.
      linkopts: Further flags.
      hosted: Whether the program that loads it defines some of its symbols.
    """
    static_libraries(name = name + "_archives", deps = deps)
    cc_binary(
        name = name,
        additional_linker_inputs = ([exports] if exports else []) + _with_bazelw([_SPECS]),
        # It would link the C++ library as a shared one.
        features = ["-default_link_libs", "-legacy_whole_archive"],
        linkopts = linkopts + ([] if hosted else ["-Wl,--no-undefined"]) + [
            "-Wl,--gc-sections,--strip-all",
            "-l:libstdc++.a",
            "-static-libgcc",
            "-pthread",
            "-lm",
        ] + (["-Wl,--version-script=$(location %s)" % exports] if exports else []) + _with_bazelw(
            ["-specs=$(location %s)" % _SPECS],
        ),
        linkshared = exports != None,
        tags = ["manual"],
        visibility = ["//:__subpackages__"],
        deps = [name + "_archives"],
    )
