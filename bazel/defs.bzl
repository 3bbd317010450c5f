"""The rules that every narrowmm package builds with."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:cc_test.bzl", "cc_test")

# base/isa.cc must detect exactly these features.
_AVX512 = [
    "-mavx512f",
    "-mavx512bw",
    "-mavx512dq",
    "-mavx512vl",
    "-mbmi2",
    "-mf16c",
    "-mfma",
]

# Under AddressSanitizer, GCC moves locals to a stack that it aligns to 32 bytes
# and stores to as if it had 64. The second flag keeps clang quiet about the first.
_REAL_STACK = [
    "--param=asan-use-after-return=0",
    "-Wno-unused-command-line-argument",
]

_ISA_COPTS = {
    "avx512": _AVX512 + _REAL_STACK,
    "avx512_vnni": _AVX512 + _REAL_STACK + ["-mavx512vnni", "-DNARROWMM_USE_VNNI"],
}

# A contracted or reordered expression would round differently on each CPU.
_EXACT_COPTS = [
    "-ffp-contract=off",
    "-fno-fast-math",
]

# Consumers default to fastbuild, where kernels would be fifty times slower.
_OPTIMIZE_COPTS = select({
    Label("//bazel:debug"): [],
    "//conditions:default": ["-O3"],
})

# The other packages that the library's own may depend on. Visibility hides each
# family's insides, but cannot keep one from another's public target.
_MAY_DEPEND_ON = {
    "base": [],
    "formats": ["base", "gemm_fp16", "gemm_int", "int4_block", "spmm"],
    "gemm_fp16": ["base"],
    "gemm_int": ["base", "quantize"],
    "int4_block": ["base", "quantize"],
    "quantize": ["base"],
    "reduce": ["base"],
    "spmm": ["base"],
}

def _check_direction(name, deps):
    own = native.package_name().split("/")[0]
    if own not in _MAY_DEPEND_ON or type(deps) != "list":
        return
    for dep in deps:
        if type(dep) == "string" and dep.startswith("//"):
            package = dep[2:].split(":")[0].split("/")[0]
            if package not in [own] + _MAY_DEPEND_ON[own]:
                fail("//%s:%s may not depend on %s" % (native.package_name(), name, dep))

def _on_x86(values):
    return select({
        Label("@platforms//cpu:x86_64"): values,
        "//conditions:default": [],
    })

def narrowmm_library(name, copts = [], **kwargs):
    """A cc_library whose headers are included as "narrowmm/<package>/<file>".

    Args:
      name: The target's name.
      copts: Flags to add to the project's own.
      **kwargs: Passed to cc_library.
    """
    for attribute in ["deps", "implementation_deps"]:
        _check_direction(name, kwargs.get(attribute, []))
    cc_library(
        name = name,
        copts = _EXACT_COPTS + _OPTIMIZE_COPTS + copts,
        include_prefix = ("narrowmm/" + native.package_name()).rstrip("/"),
        **kwargs
    )

def narrowmm_kernels(name, hdrs, deps = [], avx512 = ["avx512"], visibility = None):
    """One library per instruction set, and `name`, which joins them.

    `:portable` is built from kernel_portable.cc and `:avx512` from
    kernel_avx512.cc, and so on. `:symbols_test` checks that the AVX-512 objects
    define nothing that the linker could hand to a caller on another CPU.

    Args:
      name: The name of the library that holds every kernel for the platform.
      hdrs: The -inl.h files. With kernel.h, they become `:kernel`.
      deps: What those include besides //base:kernel.
      avx512: The AVX-512 variants that the package has.
      visibility: Of `name` and `:kernel`.
    """
    narrowmm_library(
        name = "kernel",
        hdrs = ["kernel.h"] + hdrs,
        visibility = visibility,
        deps = deps + [Label("//base:kernel")],
    )
    narrowmm_library(
        name = "portable",
        srcs = ["kernel_portable.cc"],
        # Highway includes the source again, by its path from the execution
        # root, which Bazel searches only for the main repository.
        copts = ["-iquote."],
        implementation_deps = [":kernel", Label("//base:vector_portable")],
    )
    for isa in avx512:
        common = dict(
            srcs = _on_x86(["kernel_%s.cc" % isa]),
            implementation_deps = [":kernel", Label("//base:vector_avx512")],
            tags = ["avx512"],
        )
        narrowmm_library(name = isa, copts = _on_x86(_ISA_COPTS[isa]), **common)

        # Unoptimized, nothing is inlined away, so every possible leak shows.
        narrowmm_library(
            name = isa + "_unoptimized",
            testonly = True,
            copts = _on_x86(_ISA_COPTS[isa]) + ["-O0", "-U_FORTIFY_SOURCE"],
            linkstatic = True,
            **common
        )
    narrowmm_library(
        name = name,
        visibility = visibility,
        deps = [":kernel", ":portable"] + _on_x86(avx512),
    )

    x86_only = [Label("@platforms//cpu:x86_64")]
    native.genrule(
        name = "symbols",
        testonly = True,
        srcs = [isa + "_unoptimized" for isa in avx512],
        outs = ["symbols.txt"],
        cmd = "$(NM) --demangle --extern-only --defined-only $(SRCS) > $@",
        target_compatible_with = x86_only,
        toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
    )
    cc_test(
        name = "symbols_test",
        size = "small",
        data = [":symbols"],
        env = {"SYMBOLS": "$(rootpath :symbols)"},
        tags = ["unsanitized"],
        target_compatible_with = x86_only,
        deps = [Label("//testing:symbols_test_main")],
    )

def narrowmm_test(name, deps, srcs = [], **kwargs):
    """A GoogleTest binary built from `name`.cc.

    Args:
      name: The target's name.
      deps: What the test includes, besides GoogleTest.
      srcs: Further sources.
      **kwargs: Passed to cc_test.
    """
    cc_test(
        name = name,
        srcs = [name + ".cc"] + srcs,
        copts = _EXACT_COPTS,
        deps = deps + ["@googletest//:gtest_main"],
        **kwargs
    )

def narrowmm_benchmark(name, deps):
    """A Google Benchmark binary built from `name`.cc.

    Args:
      name: The target's name.
      deps: What the benchmark includes, besides the harness.
    """
    cc_binary(
        name = name,
        testonly = True,
        srcs = [name + ".cc"],
        deps = deps + [Label("//benchmarks:harness")],
    )
