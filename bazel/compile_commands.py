#!/usr/bin/env python3
"""Writes compile_commands.json at the top of the checkout, for clangd and clang-tidy."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGETS = (
    "//...",
    "//llama_cpp:decline_test",
    "//llama_cpp:plugin",
    "//llama_cpp:plugin_test",
    "//testing:real_data_test",
    "//testing:same_bits_through_c",
)
GCC_ONLY_FLAGS = {
    "-fno-canonical-system-headers",
    "--param=ggc-min-heapsize=1000000",
    "-fpch-deps",
}


def bazel(*arguments: str) -> str:
    command = [str(ROOT / "bazelw"), *arguments]
    return subprocess.check_output(command, cwd=ROOT, text=True)


def main() -> None:
    # Building makes the links through which headers get their narrowmm/ prefix.
    bazel("build", *TARGETS)
    directory = bazel("info", "execution_root").strip()
    query = f"mnemonic(CppCompile, {' + '.join(TARGETS)})"
    actions = json.loads(bazel("aquery", query, "--output=jsonproto"))["actions"]

    entries: dict[str, dict[str, object]] = {}
    for action in actions:
        arguments = [a for a in action["arguments"] if a not in GCC_ONLY_FLAGS]
        if "-include" in arguments:  # Clang cannot read GCC's precompiled header.
            first = arguments.index("-include")
            del arguments[first : first + 2]
        position = arguments.index("-c") + 1
        source = arguments[position] = str(ROOT / arguments[position])
        # Kernels are compiled once for each instruction set. The last one stands.
        entries[source] = {
            "directory": directory,
            "file": source,
            "arguments": arguments,
        }
    text = json.dumps(list(entries.values()), indent=1)
    (ROOT / "compile_commands.json").write_text(text)


if __name__ == "__main__":
    main()
