# For Bazel 7 with --noenable_bzlmod. Otherwise MODULE.bazel applies.

workspace(name = "narrowmm")

load("//bazel:deps.bzl", "narrowmm_deps", "narrowmm_dev_deps")

narrowmm_deps()

narrowmm_dev_deps()
