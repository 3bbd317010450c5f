"""Usage: assemble.py OUTPUT VERSION FILE...

Puts each file in its place in a wheel, and the wheel in the archive OUTPUT.
"""

import os
import platform
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from packaging.version import Version
from pyproject_metadata import StandardMetadata
from wheel.wheelfile import WheelFile


def place_of(path: Path, stem: str) -> str:
    if path.name.startswith(("LICENSE", "NOTICE")):
        return f"{stem}.dist-info/licenses/{path.name}"
    if path.name == "narrowmm":
        return f"{stem}.data/scripts/narrowmm"
    if path.suffix == ".so":
        return f"narrowmm/{path.name}"
    return str(path.relative_to("python"))


def main(output: str, version: str, *names: str) -> None:
    files = sorted(map(Path, names))
    inputs = {path.name: path for path in files}
    tag = f"{inputs['tag.txt'].read_text().strip()}-manylinux_2_17_{platform.machine()}"
    metadata = StandardMetadata.from_pyproject(
        tomllib.loads(inputs["pyproject.toml"].read_text())
    )
    metadata.version = Version(version)
    metadata.dynamic = []
    stem = f"narrowmm-{version}"
    # The same sources then give the same bytes.
    os.environ["SOURCE_DATE_EPOCH"] = "946684800"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{stem}-{tag}.whl")
        with WheelFile(path, "w") as wheel:
            for file in files:
                if file.name not in ("tag.txt", "pyproject.toml", "README.md"):
                    # Bazel's outputs are read-only, and all executable.
                    copy = Path(folder, "copy")
                    copy.write_bytes(file.read_bytes())
                    copy.chmod(0o755 if file.name == "narrowmm" else 0o644)
                    wheel.write(str(copy), place_of(file, stem))
            wheel.writestr(f"{stem}.dist-info/METADATA", bytes(metadata.as_rfc822()))
            wheel.writestr(
                f"{stem}.dist-info/WHEEL",
                f"Wheel-Version: 1.0\nGenerator: narrowmm\nRoot-Is-Purelib: false\nTag: {tag}\n",
            )
        with tarfile.open(output, "w") as archive:
            archive.add(path, path.name)


if __name__ == "__main__":
    main(*sys.argv[1:])
