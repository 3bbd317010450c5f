load("@rules_cc//cc:cc_library.bzl", "cc_library")
load(":settings.bzl", "DEFINES", "TAG")

package(default_visibility = ["//visibility:public"])

exports_files([
    "LICENSE.nanobind",
    "interpreter",
])

# Its licence is at the top.
genrule(
    name = "robin_map_license",
    srcs = ["nanobind/ext/robin_map/include/tsl/robin_map.h"],
    outs = ["LICENSE.robin_map"],
    cmd = "sed '/[*][/]/q' $< > $@",
)

genrule(
    name = "tag",
    outs = ["tag.txt"],
    cmd = "echo %s > $@" % TAG,
)

cc_library(
    name = "nanobind_library",
    srcs = ["nanobind/src/nb_combined.cpp"],
    hdrs = glob([
        "nanobind/include/**",
        "python/**/*.h",
    ]),
    copts = [
        "-fexceptions",
        "-fno-strict-aliasing",
        "-fvisibility=hidden",
        "-w",
    ],
    defines = DEFINES,
    includes = [
        "nanobind/ext/robin_map/include",
        "nanobind/include",
        "python",
    ],
    linkstatic = True,
    textual_hdrs = glob([
        "nanobind/ext/robin_map/include/**",
        "nanobind/src/*",
    ]),
)
