load("//bazel:defs.bzl", "EVEX_STANDS_IN", "narrowmm_library", "narrowmm_test")

# All that asks the operating system or the CPU. A port starts here.
package(default_visibility = ["//:__subpackages__"])

narrowmm_library(
    name = "cpu",
    srcs = ["cpu.cc"],
    hdrs = ["cpu.h"],
    local_defines = EVEX_STANDS_IN,
)

narrowmm_library(
    name = "cpu_name",
    srcs = ["cpu_name.cc"],
    hdrs = ["cpu_name.h"],
    implementation_deps = ["@abseil-cpp//absl/strings"],
)

narrowmm_library(
    name = "budget",
    srcs = ["budget.cc"],
    hdrs = ["budget.h"],
    implementation_deps = ["@abseil-cpp//absl/strings"],
)

narrowmm_library(
    name = "thread",
    hdrs = ["thread.h"],
    linkopts = ["-pthread"],
)

narrowmm_library(
    name = "pages",
    srcs = ["pages.cc"],
    hdrs = ["pages.h"],
)

narrowmm_library(
    name = "files",
    srcs = [
        "draft.cc",
        "file.cc",
        "paths.cc",
    ],
    hdrs = [
        "descriptor.h",
        "draft.h",
        "file.h",
        "paths.h",
    ],
    copts = ["-fexceptions"],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/types:span",
    ],
)

narrowmm_test(
    name = "budget_test",
    deps = [":budget"],
)
