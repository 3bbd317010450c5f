load("//bazel:defs.bzl", "narrowmm_benchmark", "narrowmm_library", "narrowmm_test")

narrowmm_library(
    name = "out_of_memory",
    hdrs = ["out_of_memory.h"],
    visibility = ["//:__subpackages__"],
    deps = ["@abseil-cpp//absl/status"],
)

narrowmm_library(
    name = "tensor_size",
    hdrs = ["tensor_size.h"],
    deps = [
        "//base",
        "//base:status",
    ],
)

narrowmm_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    implementation_deps = ["//internal/os:files"],
    visibility = ["//visibility:public"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

narrowmm_library(
    name = "tensor",
    srcs = [
        "scales.cc",
        "tensor.cc",
        "tensor_types.cc",
    ],
    hdrs = ["tensor.h"],
    implementation_deps = [
        ":tensor_size",
        ":tensor_types",
        "//internal/runtime",
    ],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)

# :tensor defines it.
narrowmm_library(
    name = "tensor_types",
    hdrs = [
        "scales.h",
        "tensor.h",
        "tensor_types.h",
    ],
    deps = ["//base"],
)

narrowmm_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    implementation_deps = [
        ":tensor_size",
        ":tensor_types",
    ],
    visibility = ["//visibility:public"],
    deps = [":tensor"],
)

narrowmm_library(
    name = "safetensors",
    srcs = ["safetensors.cc"],
    hdrs = ["safetensors.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":json_events",
        ":out_of_memory",
        ":quantized_layer",
        ":restated",
        ":tensor_size",
        ":tensor_types",
    ],
    visibility = ["//visibility:public"],
    deps = [":tensor"],
)

narrowmm_test(
    name = "file_test",
    deps = [
        ":file",
        "//testing",
    ],
)

narrowmm_test(
    name = "npy_test",
    deps = [
        ":npy",
        "//testing",
    ],
)

narrowmm_test(
    name = "safetensors_test",
    deps = [
        ":safetensors",
        "//testing",
    ],
)

narrowmm_library(
    name = "lines",
    hdrs = ["lines.h"],
    deps = ["//base:status"],
)

narrowmm_library(
    name = "sparse",
    srcs = ["sparse.cc"],
    hdrs = ["sparse.h"],
    implementation_deps = [
        ":lines",
        "//internal/runtime",
    ],
    visibility = ["//visibility:public"],
    deps = ["//spmm"],
)

narrowmm_test(
    name = "sparse_test",
    deps = [
        ":sparse",
        "//testing",
    ],
)

narrowmm_library(
    name = "gguf",
    srcs = ["gguf.cc"],
    hdrs = ["gguf.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":out_of_memory",
        ":tensor_size",
        ":tensor_types",
    ],
    visibility = ["//visibility:public"],
    deps = [":tensor"],
)

narrowmm_library(
    name = "tensors",
    srcs = ["tensors.cc"],
    hdrs = ["tensors.h"],
    implementation_deps = [
        ":gguf",
        ":npy",
        ":safetensors",
        "//base:status",
    ],
    visibility = ["//visibility:public"],
    deps = [":tensor"],
)

narrowmm_library(
    name = "dense_weights",
    srcs = [
        "dense_import.cc",
        "dense_weights.cc",
        "format_table.cc",
        "importer.cc",
        "layer_import.cc",
        "weight_format.cc",
    ],
    hdrs = [
        "dense_weights.h",
        "importer.h",
        "weight_format.h",
    ],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":dense_import",
        ":format_table",
        ":out_of_memory",
        ":quantized_layer",
        ":tensor_size",
        ":tensor_types",
        ":where",
        "//gemm_fp16:import",
        "//internal/blockwise:fit_gguf",
        "//internal/blockwise/codecs:block_int8",
        "//internal/blockwise/codecs:int4",
        "//internal/runtime",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":tensor",
        "//gemm_fp16",
        "//gemm_int",
        "//int4_block",
        "//internal/any_weights",
    ],
)

# :dense_weights defines these two.
narrowmm_library(
    name = "format_table",
    hdrs = [
        "format_table.h",
        "weight_class.h",
    ],
    visibility = ["//c:__pkg__"],
)

narrowmm_library(
    name = "dense_import",
    hdrs = [
        "dense_import.h",
        "layer_import.h",
    ],
    visibility = [
        "//c:__pkg__",
        "//cli:__pkg__",
    ],
)

narrowmm_library(
    name = "model_file",
    srcs = [
        "model_file.cc",
        "model_weights.cc",
    ],
    hdrs = ["model_file.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":dense_import",
        ":layers",
        ":model_paths",
        ":npy",
        ":orders",
        ":out_of_memory",
        ":restated",
        ":safetensors",
        ":safetensors_index",
        ":tensor_size",
        ":tensor_types",
        ":tensors",
        ":where",
        "//internal/os:files",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":dense_weights",
        ":file",
        ":gguf",
    ],
)

narrowmm_library(
    name = "model_paths",
    srcs = ["model_paths.cc"],
    hdrs = ["model_paths.h"],
    copts = ["-fexceptions"],
    visibility = [
        "//cli:__pkg__",
        "//models:__pkg__",
    ],
    deps = [
        ":file",
        ":restated",
        "//internal/os:files",
    ],
)

narrowmm_library(
    name = "output",
    srcs = ["output.cc"],
    hdrs = ["output.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":file",
        ":model_paths",
        ":npy",
        ":restated",
        "//base:packed",
        "//internal/os:files",
    ],
    visibility = ["//visibility:public"],
    deps = ["@abseil-cpp//absl/status"],
)

narrowmm_library(
    name = "settings",
    srcs = ["settings.cc"],
    hdrs = ["settings.h"],
    copts = ["-fexceptions"],
    implementation_deps = [":json_events"],
    visibility = ["//models:__pkg__"],
    deps = ["//base:status"],
)

narrowmm_library(
    name = "model_config",
    srcs = ["model_config.cc"],
    hdrs = ["model_config.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":file",
        ":where",
    ],
    deps = [":settings"],
)

narrowmm_library(
    name = "quantized_layer",
    hdrs = ["quantized_layer.h"],
    visibility = ["//cli:__pkg__"],
    deps = [":tensor"],
)

narrowmm_library(
    name = "layers",
    srcs = [
        "layers.cc",
        "quantization_config.cc",
    ],
    hdrs = [
        "layers.h",
        "quantization_config.h",
    ],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":model_config",
        ":tensor_size",
        ":tensor_types",
        ":where",
        "//internal/os:files",
        "//internal/runtime:sizes",
    ],
    visibility = ["//testing/fuzz:__pkg__"],
    deps = [":quantized_layer"],
)

narrowmm_library(
    name = "orders",
    srcs = ["orders.cc"],
    hdrs = ["orders.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":model_config",
        "//internal/os:files",
    ],
    deps = [":tensor"],
)

narrowmm_library(
    name = "safetensors_index",
    srcs = ["safetensors_index.cc"],
    hdrs = ["safetensors_index.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":json_events",
        ":out_of_memory",
        ":tensor_size",
        "//internal/os:files",
    ],
    visibility = [
        "//cli:__pkg__",
        "//testing/fuzz:__pkg__",
    ],
    deps = ["//base"],
)

narrowmm_library(
    name = "model_writer",
    srcs = ["model_writer.cc"],
    hdrs = ["model_writer.h"],
    copts = ["-fexceptions"],
    implementation_deps = [
        ":restated",
        ":tensor_types",
        "@nlohmann_json//:json",
    ],
    visibility = ["//cli:__pkg__"],
    deps = [
        ":tensor",
        "//internal/os:files",
    ],
)

narrowmm_library(
    name = "json_events",
    hdrs = ["json_events.h"],
    visibility = ["//models:__pkg__"],
    deps = [
        "//base:status",
        "@nlohmann_json//:json",
    ],
)

narrowmm_library(
    name = "restated",
    hdrs = ["restated.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        ":tensor",
        ":tensor_size",
    ],
)

narrowmm_library(
    name = "where",
    hdrs = ["where.h"],
    visibility = [
        "//cli:__pkg__",
    ],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

narrowmm_test(
    name = "model_file_test",
    data = ["//testing:golden_files"],
    deps = [
        ":model_file",
        "//testing",
        "//testing:folder",
        "//testing:gguf_writer",
        "//testing:safetensors_writer",
    ],
)

narrowmm_test(
    name = "scales_test",
    data = ["//testing:golden_files"],
    deps = [
        ":model_file",
        "//testing",
        "//testing:dense_formats",
        "//testing:folder",
        "//testing:gguf_writer",
        "//testing:safetensors_writer",
    ],
)

narrowmm_library(
    name = "matmul_nbits",
    srcs = ["matmul_nbits.cc"],
    hdrs = ["matmul_nbits.h"],
    implementation_deps = ["//internal/runtime"],
    visibility = ["//visibility:public"],
    deps = ["//int4_block"],
)

narrowmm_test(
    name = "gguf_test",
    data = ["testdata/blocks.gguf"],
    deps = [
        ":dense_weights",
        ":file",
        ":gguf",
        "//testing",
        "//testing:gguf_writer",
    ],
)

filegroup(
    name = "checkpoints",
    testonly = True,
    srcs = glob(["testdata/checkpoints/**"]),
    visibility = ["//:__subpackages__"],
)

narrowmm_test(
    name = "layers_test",
    data = [
        ":checkpoints",
        "//testing:golden_files",
    ],
    deps = [
        ":model_file",
        ":safetensors",
        "//testing",
        "//testing:block_oracle",
        "//testing:folder",
        "//testing:safetensors_writer",
    ],
)

narrowmm_test(
    name = "matmul_nbits_test",
    data = ["testdata/matmul_nbits.safetensors"],
    deps = [
        ":file",
        ":matmul_nbits",
        ":safetensors",
        "//testing",
    ],
)

narrowmm_test(
    name = "limits_test",
    # A sanitizer's shadow memory is far past the cap.
    tags = ["unsanitized"],
    deps = [
        ":gguf",
        ":npy",
        ":safetensors",
        ":sparse",
        "//:narrowmm",
        "//testing",
        "//testing:gguf_writer",
    ],
)

narrowmm_benchmark(
    name = "formats_benchmark",
    deps = [
        ":dense_weights",
        ":tensor_types",
    ],
)

narrowmm_test(
    name = "codecs_test",
    data = ["//testing:golden_files"],
    deps = [
        ":dense_weights",
        ":file",
        "//testing",
        "//testing:block_oracle",
    ],
)

narrowmm_test(
    name = "importer_test",
    deps = [
        ":dense_weights",
        "//testing",
        "//testing:block_oracle",
    ],
)

narrowmm_test(
    name = "format_table_test",
    deps = [
        ":dense_weights",
        ":tensor_types",
        "//base:thread_pool",
        "//testing",
    ],
)
