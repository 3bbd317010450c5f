"""What pip calls to build the wheel. Bazel does the work."""

import os
import subprocess
import sys
import sysconfig
import tarfile
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
PIPS_OWN = ("PYTHONPATH", "PEP517_", "PIP_BUILD_TRACKER", "_PIP_", "_PYPROJECT_HOOKS_")


class UnsupportedOperation(Exception):
    """The name by which a front end knows that a hook is not offered."""


def build_wheel(
    wheel_directory: str,
    config_settings: object = None,
    metadata_directory: object = None,
) -> str:
    # pip's variables would mislead the pip that installs the build tools, and its
    # PATH, which is new each time, would make Bazel build everything again.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(PIPS_OWN)}
    environment["PATH"] = os.pathsep.join(
        folder for folder in os.get_exec_path() if "pip-build-env-" not in folder
    )
    if sys.version_info < (3, 12) or sysconfig.get_config_var("Py_GIL_DISABLED"):
        tag = f"cp{sys.version_info.major}{sys.version_info.minor}"
        environment["NARROWMM_PYTHON_HEADERS"] = sysconfig.get_path("include")
        environment["NARROWMM_PYTHON_TAG"] = f"{tag}-{tag}{sys.abiflags}"
        if not Path(sysconfig.get_path("include"), "Python.h").exists():
            sys.exit("This Python has no headers. Install them, or use 3.12 or later.")
    bazel = partial(subprocess.run, cwd=ROOT, env=environment)
    try:
        bazel([ROOT / "bazelw", "build", "//python:wheel"], check=True)
    finally:
        # Its server would otherwise stay for hours.
        bazel([ROOT / "bazelw", "shutdown"], check=False)
    with tarfile.open(ROOT / "bazel-bin/python/wheel.tar") as archive:
        (name,) = archive.getnames()
        wheel = archive.extractfile(name)
        assert wheel is not None
        Path(wheel_directory, name).write_bytes(wheel.read())
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("The repository is the source. Build a wheel from it.")
