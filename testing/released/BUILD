load("//bazel:defs.bzl", "narrowmm_test")

# It links only public targets, as a user's program would.
narrowmm_test(
    name = "released_test",
    data = [
        "//cli:narrowmm",
        "//testing:golden_files",
    ],
    env = {"NARROWMM": "$(rootpath //cli:narrowmm)"},
    deps = [
        "//:narrowmm",
        "//base:thread_pool",
        "//c",
        "//formats:dense_weights",
        "//formats:file",
        "//formats:matmul_nbits",
        "//formats:model_file",
        "//formats:npy",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
