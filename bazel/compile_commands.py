#!/usr/bin/env python3
"""Writes compile_commands.json at the top of the checkout, for clangd and clang-tidy."""

import argparse
import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGETS = (
    "//...",
    "//llama_cpp:decline_test",
    "//llama_cpp:plugin",
    "//llama_cpp:plugin_test",
    "//llama_cpp:rpc_test",
    "//llama_cpp/host:releases_test",
    "//llama_cpp/same_bits:try_ways",
    "//python:core",
    "//testing:real_data_test",
    "//testing:same_bits_through_c",
)
GCC_ONLY_FLAGS = ("-fno-canonical-system-headers", "-fpch-deps", "--param=")


def bazel(*arguments: str) -> str:
    command = [str(ROOT / "bazelw"), *arguments]
    return subprocess.check_output(command, cwd=ROOT, text=True)


def after(flag: str, arguments: list[str]) -> str:
    return arguments[arguments.index(flag) + 1]


def list_commands() -> list[list[str]]:
    query = f"mnemonic(CppCompile, deps({' + '.join(TARGETS)}))"
    actions = json.loads(bazel("aquery", query, "--output=jsonproto"))["actions"]
    return [
        [a for a in action["arguments"] if not a.startswith(GCC_ONLY_FLAGS)]
        for action in actions
        if not after("-c", action["arguments"]).startswith("external/")
        # A query also finds the manual targets that are not built here.
        and not any("older_ggml" in a for a in action["arguments"])
    ]


def precompile(
    clang: str, header: str, commands: list[list[str]], directory: str
) -> str:
    """Does with Clang what precompiled.bzl did with GCC, and returns the result."""
    path = Path(header)
    objects = path.parent / "_objs" / f"{path.stem}_compiled"
    command = next(c for c in commands if Path(after("-o", c)).parent == objects)
    output = str(objects / "clang.pch")
    flags = ["-fpch-instantiate-templates", "-MF", "/dev/null", "-o", output]
    # Clang's tools take the system's headers from beside the compiler in the command.
    flags += ["--no-default-config", "-ccc-install-dir", str(Path(command[0]).parent)]
    subprocess.run([clang, *command[1:], *flags], cwd=directory, check=True)
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--precompile-with",
        metavar="CLANG",
        help="precompile the common headers, for tools of this compiler's version",
    )
    clang = parser.parse_args().precompile_with

    # Building makes the links through which headers get their narrowmm/ prefix.
    bazel("build", *TARGETS)
    directory = bazel("info", "execution_root").strip()
    commands = list_commands()
    # Kernels are compiled once for each instruction set. The last one stands.
    by_source = {after("-c", command): command for command in commands}

    precompiled: dict[str, str] = {}
    entries = []
    for source, arguments in by_source.items():
        if "-include" in arguments:  # Clang cannot read GCC's precompiled header.
            header = after("-include", arguments)
            if clang and header not in precompiled:
                precompiled[header] = precompile(clang, header, commands, directory)
            first = arguments.index("-include")
            arguments[first : first + 2] = (
                ["-include-pch", precompiled[header]] if clang else []
            )
        arguments[arguments.index("-c") + 1] = str(ROOT / source)
        entries.append(
            {"directory": directory, "file": str(ROOT / source), "arguments": arguments}
        )
    (ROOT / "compile_commands.json").write_text(json.dumps(entries, indent=1))


if __name__ == "__main__":
    main()
