"""Dependencies for WORKSPACE projects on Bazel 7."""

load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")

def _archive(name, path, **kwargs):
    maybe(http_archive, name, url = "https://github.com/" + path, **kwargs)

def narrowmm_deps():
    """Declares what the library needs, unless the project already has it."""
    _archive(
        "abseil-cpp",
        "abseil/abseil-cpp/releases/download/20260107.1/abseil-cpp-20260107.1.tar.gz",
        integrity = "sha256-QxTip8usicrCWi8jIocPND2BV5dWzv9/QxgDwskJAZU=",
        strip_prefix = "abseil-cpp-20260107.1",
    )
    _archive(
        "highway",
        "google/highway/releases/download/1.4.0/highway-1.4.0.tar.gz",
        integrity = "sha256-NvZyq0jds8hVXp6J4W/kAM19FsbrRVoaPQwUamOrq9w=",
        strip_prefix = "highway-1.4.0",
    )
    _archive(
        "nlohmann_json",
        "nlohmann/json/releases/download/v3.12.0/include.zip",
        build_file = Label("//bazel:offline/nlohmann_json.BUILD"),
        sha256 = "b8cb0ef2dd7f57f18933997c9934bb1fa962594f701cd5a8d3c2c80541559372",
    )
    _archive(
        "platforms",
        "bazelbuild/platforms/releases/download/1.0.0/platforms-1.0.0.tar.gz",
        integrity = "sha256-M4TrHDB2JwT7445EAgThFBVAhsj8iowuPihEECjAGag=",
    )

    # Older than in MODULE.bazel: from 0.2 on, it needs set-up calls of its own.
    _archive(
        "rules_cc",
        "bazelbuild/rules_cc/releases/download/0.1.5/rules_cc-0.1.5.tar.gz",
        sha256 = "b8b918a85f9144c01f6cfe0f45e4f2838c7413961a8ff23bc0c6cdf8bb07a3b6",
        strip_prefix = "rules_cc-0.1.5",
    )

def narrowmm_dev_deps():
    """Declares what narrowmm's own tests and benchmarks need."""
    _archive(
        "google_benchmark",
        "google/benchmark/archive/refs/tags/v1.9.5.tar.gz",
        integrity = "sha256-ljE0HIK6xKKIvvlR+LJrQfaQIXlBhOzpafhHOXfqo0A=",
        strip_prefix = "benchmark-1.9.5",
    )
    _archive(
        "googletest",
        "google/googletest/releases/download/v1.18.0/googletest-1.18.0.tar.gz",
        integrity = "sha256-bjGRwUVUaLP8NaQX+1ZcHFBxruG35/heMM9IqY032LU=",
        strip_prefix = "googletest-1.18.0",
    )
