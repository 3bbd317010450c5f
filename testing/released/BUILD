load("//bazel:defs.bzl", "narrowmm_test", "narrowmm_test_library")

narrowmm_test_library(
    name = "fixture",
    hdrs = ["fixture.h"],
)

# It links only public targets, as a user's program would.
narrowmm_test(
    name = "released_test",
    srcs = [
        "v0_3_test.cc",
    ],
    data = [
        "//cli:narrowmm",
        "//formats:checkpoints",
        "//testing:golden_files",
    ],
    env = {"NARROWMM": "$(rootpath //cli:narrowmm)"},
    main = "v0_2_test.cc",
    deps = [
        ":fixture",
        "//:narrowmm",
        "//base:thread_pool",
        "//c",
        "//formats:dense_weights",
        "//formats:file",
        "//formats:matmul_nbits",
        "//formats:model_file",
        "//formats:npy",
        "//models",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
