"""Compiles ggml and its CPU back end, once for each instruction set."""

import fcntl
import hashlib
import subprocess
import sys
from functools import cache
from pathlib import Path

PREFIX = Path(sys.prefix)
ROOT = Path(__file__).resolve().parent.parent.parent

AVX2 = ("SSE42", "AVX", "AVX2", "BMI2", "F16C", "FMA")
# ggml's options for each cap.
FEATURES = {
    # Only CPUs with AMX are capped to this, and they have all of these.
    "avx512_vnni": (*AVX2, "AVX512", "AVX512_VBMI", "AVX512_VNNI", "AVX512_BF16"),
    "avx512": (*AVX2, "AVX512"),
    "avx_vnni": (*AVX2, "AVX_VNNI"),
    "avx2": AVX2,
}


@cache
def environment() -> Path:
    """That of the pinned llama.cpp, which the plug-in is built for too."""
    command = [ROOT / "bazel/environment.sh", ROOT / "llama_cpp/source"]
    return Path(subprocess.check_output(command, text=True).strip())


def source() -> Path:
    return environment() / "source/ggml"


def cpu_digest() -> str:
    """Names a native build, since a home folder may be shared among different CPUs."""
    command = [f"{PREFIX}/bin/gcc", "-march=native", "-Q", "--help=target"]
    return hashlib.sha256(subprocess.check_output(command)).hexdigest()[:12]


def cmake_options(cap: str | None) -> list[str]:
    features = FEATURES[cap] if cap else ("NATIVE",)
    return [
        "-GNinja",
        f"-DCMAKE_MAKE_PROGRAM={PREFIX}/bin/ninja",
        f"-DCMAKE_C_COMPILER={PREFIX}/bin/gcc",
        f"-DCMAKE_CXX_COMPILER={PREFIX}/bin/g++",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DGGML_BUILD_EXAMPLES=OFF",
        "-DGGML_BUILD_TESTS=OFF",
        # As llama.cpp has it.
        "-DGGML_LLAMAFILE=ON",
        *(["-DGGML_NATIVE=OFF"] if cap else []),
        *(f"-DGGML_{feature}=ON" for feature in features),
    ]


@cache
def libraries(cap: str | None) -> Path:
    """The folder of libggml-base and libggml-cpu. Without a cap they use all of this CPU."""
    options = cmake_options(cap)
    recipe = " ".join([str(source()), *options, "" if cap else cpu_digest()])
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    folder = PREFIX / "ggml-builds" / f"{cap or 'native'}-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            print(f"Building ggml in {folder} (once)", file=sys.stderr)
            for step in (
                ["-S", str(source()), "-B", str(folder), *options],
                ["--build", str(folder), "--target", "ggml-cpu"],
            ):
                subprocess.run(
                    [PREFIX / "bin/cmake", *step], stdout=sys.stderr, check=True
                )
            (folder / ".complete").touch()
    return folder / "src"
