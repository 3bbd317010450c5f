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
    visibility = ["//c:__pkg__"],
    deps = [
        ":commands",
        ":process",
        "//base:thread_pool",
        "//formats:output",
        "@abseil-cpp//absl/flags:flag",
    ],
    alwayslink = True,
)

narrowmm_library(
    name = "process",
    srcs = ["process.cc"],
    hdrs = ["process.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        "//formats:out_of_memory",
        "//internal/os:files",
        "@abseil-cpp//absl/flags:parse",
        "@abseil-cpp//absl/flags:reflection",
    ],
    local_defines = ["NARROWMM_VERSION='\"%s\"'" % VERSION],
    visibility = ["//visibility:public"],
    deps = [
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

narrowmm_library(
    name = "commands",
    srcs = [
        "input.cc",
        "list.cc",
        "load.cc",
        "multiply.cc",
        "pack_all.cc",
        "pack_plan.cc",
        "print_json.cc",
        "print_text.cc",
        "report.cc",
        "roles.cc",
        "trial.cc",
        "weight_file.cc",
    ],
    hdrs = [
        "commands.h",
        "findings.h",
        "input.h",
        "load.h",
        "pack_plan.h",
        "roles.h",
        "trial.h",
        "weight_file.h",
    ],
    copts = ["-fexceptions"],
    deps = [
        "//formats:dense_import",
        "//formats:dense_weights",
        "//formats:file",
        "//formats:model_file",
        "//formats:model_writer",
        "//formats:npy",
        "//formats:quantized_layer",
        "//formats:safetensors_index",
        "//formats:sparse",
        "//formats:tensors",
        "//formats:where",
        "//internal/os:cpu_name",
        "//internal/os:files",
        "//internal/os:pages",
        "//internal/runtime",
        "//internal/runtime:timing",
        "@abseil-cpp//absl/strings:str_format",
        "@nlohmann_json//:json",
    ],
)

narrowmm_library(
    name = "program_test",
    testonly = True,
    hdrs = ["program_test.h"],
    visibility = ["//examples:__subpackages__"],
    deps = [
        "//formats:npy",
        "//testing",
        "//testing:folder",
        "//testing:gguf_writer",
        "//testing:safetensors_writer",
    ],
)

narrowmm_test(
    name = "narrowmm_test",
    data = [":narrowmm"],
    env = {"NARROWMM": "$(rootpath :narrowmm)"},
    deps = [":program_test"],
)

narrowmm_test(
    name = "findings_test",
    data = [":narrowmm"],
    env = {"NARROWMM": "$(rootpath :narrowmm)"},
    deps = [
        ":program_test",
        "@nlohmann_json//:json",
    ],
)

narrowmm_test(
    name = "output_test",
    data = [":narrowmm"],
    env = {"NARROWMM": "$(rootpath :narrowmm)"},
    deps = [":program_test"],
)

narrowmm_test(
    name = "pack_all_test",
    data = [
        ":narrowmm",
        "//formats:checkpoints",
        "//testing:golden_files",
    ],
    env = {"NARROWMM": "$(rootpath :narrowmm)"},
    deps = [
        ":program_test",
        "//formats:model_file",
    ],
)
