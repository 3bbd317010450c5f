load(":defs.bzl", "LIBRARY_COPTS")
load(":precompiled.bzl", "precompiled_header")

config_setting(
    name = "debug",
    values = {"compilation_mode": "dbg"},
    visibility = ["//:__subpackages__"],
)

config_setting(
    name = "evex",
    define_values = {"narrowmm_evex": "1"},
    visibility = ["//:__subpackages__"],
)

# As it is with ./bazelw.
config_setting(
    name = "shared_abseil",
    define_values = {"narrowmm_abseil": "shared"},
    visibility = ["//:__subpackages__"],
)

# GCC's own way to link. conda-forge's adds the path of its libraries to every file.
genrule(
    name = "no_rpath",
    outs = ["no_rpath.specs"],
    cmd = "$(CC) -dumpspecs | sed -n '/^.link_command:/,/^$$/p' > $@",
    tags = ["manual"],
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
    visibility = ["//:__subpackages__"],
)

# For our own checks, which build far faster without the later sets.
[
    config_setting(
        name = "up_to_" + last,
        constraint_values = ["@platforms//cpu:x86_64"],
        define_values = {"narrowmm_up_to": last},
        visibility = ["//:__subpackages__"],
    )
    for last in [
        "avx2",
        "avx512",
    ]
]

platform(
    name = "linux_aarch64",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
)

config_setting(
    name = "precompile",
    define_values = {"narrowmm_precompile": "1"},
    visibility = ["//:__subpackages__"],
)

precompiled_header(
    name = "common_headers",
    src = "common_headers.cc",
    copts = LIBRARY_COPTS,
    deps = [
        "@abseil-cpp//absl/base",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)
