"""The rules that every narrowmm package builds with."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:cc_test.bzl", "cc_test")
load(":precompiled.bzl", "precompiled_header", "with_precompiled")

VERSION = "0.3.0"

# The instruction sets that have kernels, each with the CPUs that it is for.
# internal/simd/sets/ has a file of the same name for each.
_KERNEL_SETS = {
    "amx": ["x86_64"],
    "avx2": ["x86_64"],
    "avx512": ["x86_64"],
    "avx512_bf16": ["x86_64"],
    "avx512_vnni": ["x86_64"],
    "avx_vnni": ["x86_64"],
    "baseline": ["x86_64", "aarch64"],
    "neon_dotprod": ["aarch64"],
    "neon_i8mm": ["aarch64"],
}

# Those that every family gains from.
VECTOR_SETS = ["baseline", "avx2", "avx512"]

# Those that only products of integers gain from.
DOT_PRODUCT_SETS = ["avx512_vnni", "avx_vnni", "neon_dotprod"]

# The others have too few sources to repay a precompiled header.
_COMMON_SETS = VECTOR_SETS + DOT_PRODUCT_SETS

# Under AddressSanitizer, GCC moves locals to a stack that it aligns to 32 bytes
# and stores to as if it had 64. The second flag keeps clang quiet about the first.
_REAL_STACK = [
    "--param=asan-use-after-return=0",
    "-Wno-unused-command-line-argument",
]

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

LIBRARY_COPTS = _EXACT_COPTS + _OPTIMIZE_COPTS

# A test would take longer to optimize than to run.
TEST_COPTS = _EXACT_COPTS + ["-Og"]

# With --define=narrowmm_evex=1, avx_vnni is AVX-512's encoding of the same kernels.
EVEX_STANDS_IN = select({
    Label("//bazel:evex"): ["NARROWMM_EVEX_STANDS_IN"],
    "//conditions:default": [],
})

_LAYERS = ["base", "internal"]

# The other packages that the library's own may depend on. Visibility hides each
# layer's and each family's insides, but cannot keep one from a public target.
_MAY_DEPEND_ON = {
    "attention": _LAYERS,
    "base": ["internal"],
    "examples": ["attention", "base", "cli", "formats", "models", "reduce", "rowwise", "testing"],
    "experts": _LAYERS + ["quantize"],
    "formats": _LAYERS + ["gemm_fp16", "gemm_int", "int4_block", "quantize", "spmm"],
    "gemm_fp16": _LAYERS + ["quantize"],
    "gemm_int": _LAYERS + ["quantize"],
    "int4_block": _LAYERS + ["quantize"],
    "internal": ["base"],
    "internal/any_weights": _LAYERS + ["quantize"],
    "internal/blockwise": _LAYERS + ["quantize"],
    "internal/dense": _LAYERS + ["quantize"],
    "models": _LAYERS + ["formats", "rowwise", "testing"],
    "quantize": _LAYERS,
    "recurrent": _LAYERS,
    "reduce": _LAYERS,
    "rowwise": _LAYERS,
    "spmm": _LAYERS,
}

def _check_direction(name, deps):
    own = native.package_name().split("/")[0]
    allowed = _MAY_DEPEND_ON.get(native.package_name(), _MAY_DEPEND_ON.get(own))
    if allowed == None or type(deps) != "list":
        return
    for dep in deps:
        if type(dep) == "string" and dep.startswith("//"):
            package = dep[2:].split(":")[0].split("/")[0]
            if package not in [own] + allowed:
                fail("//%s:%s may not depend on %s" % (native.package_name(), name, dep))

def _by_cpu(sets, describe):
    """Selects describe(those of `sets` that are for the target's CPU)."""
    choices = {
        Label("@platforms//cpu:" + cpu): describe([s for s in sets if cpu in _KERNEL_SETS[s]])
        for cpu in _KERNEL_SETS["baseline"]
    }
    for last in ["avx2", "avx512"]:
        kept = VECTOR_SETS[:VECTOR_SETS.index(last) + 1]
        choices[Label("//bazel:up_to_" + last)] = describe([s for s in sets if s in kept])
    return select(choices, no_match_error = "narrowmm supports only x86-64 and AArch64.")

def _enumerator(kernel_set):
    return "Isa::k" + "".join([word.capitalize() for word in kernel_set.split("_")])

def _set_defines(kernel_set):
    return [
        "NARROWMM_SET=" + kernel_set,
        "NARROWMM_SET_HEADER='\"narrowmm/internal/simd/sets/%s.h\"'" % kernel_set,
    ] + (EVEX_STANDS_IN if kernel_set == "avx_vnni" else [])

def narrowmm_library(name, copts = [], implementation_deps = [], common_headers = "//bazel:common_headers", **kwargs):
    """A cc_library whose headers are included as "narrowmm/<package>/<file>".

    Args:
      name: The target's name.
      copts: Flags to add to the project's own.
      implementation_deps: As for cc_library.
      common_headers: The precompiled_header for its sources, or None.
      **kwargs: Passed to cc_library.
    """
    _check_direction(name, kwargs.get("deps", []))
    _check_direction(name, implementation_deps)
    if common_headers and "srcs" in kwargs:
        precompiled = with_precompiled(common_headers)
        copts = copts + precompiled.copts
        implementation_deps = implementation_deps + precompiled.deps
    cc_library(
        name = name,
        copts = LIBRARY_COPTS + copts,
        implementation_deps = implementation_deps,
        include_prefix = ("narrowmm/" + native.package_name()).rstrip("/"),
        **kwargs
    )

def narrowmm_test_library(name, **kwargs):
    """A narrowmm_library that is compiled as the tests are.

    Args:
      name: The target's name.
      **kwargs: Passed to narrowmm_library.
    """
    narrowmm_library(name = name, testonly = True, copts = TEST_COPTS, common_headers = "//testing:common_headers", **kwargs)

def narrowmm_kernel_headers(name, deps):
    """Precompiles `name`.cc for each instruction set, as `name`_avx512 and so on.

    Args:
      name: The name of the source.
      deps: What it includes.
    """
    for kernel_set in _COMMON_SETS:
        precompiled_header(
            name = "%s_%s" % (name, kernel_set),
            src = name + ".cc",
            copts = LIBRARY_COPTS + _REAL_STACK,
            local_defines = _set_defines(kernel_set),
            deps = deps,
        )

def narrowmm_kernels(name, table, deps, sets = VECTOR_SETS, visibility = None):
    """Compiles `name`.cc once for each instruction set, and indexes the results.

    `name`_avx512 is the library for that set, and so on. `name`_symbols_test
    checks that they define nothing that the linker could hand to a caller on
    another CPU.

    Args:
      name: The name of the library that holds every set's table.
      table: The struct of kernels that the source exports.
      deps: What the source includes, besides //internal/simd.
      sets: The instruction sets that it gains from.
      visibility: Of `name`.
    """
    for kernel_set in sets:
        narrowmm_library(
            name = "%s_%s" % (name, kernel_set),
            srcs = _by_cpu([kernel_set], lambda found: [name + ".cc"] if found else []),
            common_headers = "//internal/simd:common_headers_" + kernel_set if kernel_set in _COMMON_SETS else None,
            copts = _REAL_STACK,
            local_defines = _set_defines(kernel_set),
            implementation_deps = deps + [Label("//internal/simd")],
            linkstatic = True,
            visibility = ["//visibility:private"],
        )
    libraries = ["%s_%s" % (name, kernel_set) for kernel_set in sets]
    narrowmm_library(
        name = name,
        srcs = [Label("//internal/runtime:kernel_index.cc")],
        common_headers = None,
        local_defines = ["NARROWMM_KERNELS=" + table] + _by_cpu(
            sets,
            lambda found: ["NARROWMM_BUILT_SETS=" + ",".join([_enumerator(s) for s in found])],
        ),
        implementation_deps = libraries + [Label("//internal/runtime:kernel_table")],
        linkstatic = True,
        visibility = visibility,
    )

    native.genrule(
        name = name + "_symbols",
        testonly = True,
        srcs = libraries,
        outs = [name + "_symbols.txt"],
        cmd = "$(NM) --demangle --extern-only --defined-only $(SRCS) > $@",
        target_compatible_with = [Label("@platforms//cpu:x86_64")],
        toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
    )
    cc_test(
        name = name + "_symbols_test",
        size = "small",
        data = [name + "_symbols"],
        env = {"SYMBOLS": "$(rootpath :%s_symbols)" % name},
        tags = ["unsanitized"],
        deps = [Label("//testing:symbols_test_main")],
    )

def narrowmm_test(name, deps, srcs = [], main = None, **kwargs):
    """A GoogleTest binary built from `name`.cc.

    Args:
      name: The target's name.
      deps: What the test includes, besides GoogleTest.
      srcs: Further sources.
      main: The source, if it has another name.
      **kwargs: Passed to cc_test.
    """
    precompiled = with_precompiled("//testing:common_headers")
    cc_test(
        name = name,
        srcs = [main or name + ".cc"] + srcs,
        copts = TEST_COPTS + precompiled.copts,
        deps = deps + ["@googletest//:gtest_main"] + precompiled.deps,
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
