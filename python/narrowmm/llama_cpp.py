"""The plug-in that runs llama.cpp's arithmetic on narrowmm's kernels."""

import ctypes
import functools
import importlib
import os
from pathlib import Path


def plugin_path() -> Path:
    """The file to name in GGML_BACKEND_PATH, for llama.cpp's own programs."""
    return Path(__file__).resolve().parent / "libggml-narrowmm.so"


@functools.cache
def enable() -> None:
    """Turns it on for the models that llama-cpp-python loads from now on.

    That needs version 0.3.16 or later. Give `Llama` `flash_attn=True`, so that all
    of the model runs on the plug-in.
    """
    library = importlib.import_module("llama_cpp.llama_cpp")._lib
    load = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(
        ("ggml_backend_load", library)
    )
    if not load(os.fsencode(plugin_path())):
        raise RuntimeError(
            "this llama-cpp-python does not take the plug-in, which has printed why"
        )
