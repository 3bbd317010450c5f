load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//bazel:defs.bzl", "VERSION", "narrowmm_library", "narrowmm_test")

cc_binary(
    name = "narrowmm",
    visibility = ["//visibility:public"],
    deps = [":main"],
)

narrowmm_library(
    name = "main",
    srcs = ["narrowmm.cc"],
    copts = ["-fexceptions"],
    local_defines = ["NARROWMM_VERSION='\"%s\"'" % VERSION],
    visibility = ["//c:__pkg__"],
    deps = [
        ":commands",
        "//base:thread_pool",
        "//formats:out_of_memory",
        "//internal/runtime:cpu_budget",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/flags:parse",
        "@abseil-cpp//absl/flags:usage",
    ],
    alwayslink = True,
)

narrowmm_library(
    name = "commands",
    srcs = ["input.cc","kind.cc","list.cc","load.cc","multiply.cc","pack_all.cc","print_json.cc","print_text.cc","report.cc","trial.cc","weight_file.cc",],
    hdrs = ["commands.h","findings.h","input.h","kind.h","load.h","trial.h","weight_file.h",],
    copts = ["-fexceptions"],
    deps = [
        "//formats:dense_weights",
        "//formats:file",
        "//formats:npy",
        "//formats:sparse",
        "//formats:tensors",
"//formats:model_file","//formats:model_writer","//formats:safetensors_index","//formats:where","@nlohmann_json//:json",
        "//internal/runtime",
        "//internal/runtime:timing",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

narrowmm_test(
    name = "narrowmm_test",
    data = [":narrowmm"],
    env = {"NARROWMM": "$(rootpath :narrowmm)"},
    deps = [
        "//formats:file",
        "//formats:npy",
        "//testing",
        "//testing:gguf_writer",
    ],
)
