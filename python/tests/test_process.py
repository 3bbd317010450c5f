"""Threads, fork, the end of the process, and what is installed."""

import ctypes
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import narrowmm
import pytest
from support import COMMAND, run_python, same_bits

SETUP = """
import os, threading, numpy, narrowmm
x = numpy.ones((64, 1024), numpy.float32)
weights = narrowmm.Weights.pack(numpy.ones((1024, 1024)), "int8")
"""


def test_calls_release_the_gil(normal):
    x, weights = normal(512, 1024), narrowmm.Weights.pack(normal(1024, 1024), "f32")
    ticks = []
    ready = threading.Event()
    thread = threading.Thread(target=lambda: ticks.append(ready.wait()))
    # No thread now gets the GIL unless its holder lets go.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        out = narrowmm.matmul(x, weights)
        thread.start()
        ready.set()
        for _ in range(200):
            if not ticks:
                narrowmm.matmul(x, weights, out=out)
        assert ticks
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_many_threads_share_weights_and_a_cache(normal):
    x, weights = normal(64, 512), narrowmm.Weights.pack(normal(512, 512), "int4")
    cache, token = narrowmm.KvCache(2, 32), normal(3, 2, 32)
    wanted = narrowmm.matmul(x, weights)

    def work(index):
        narrowmm.set_threads(1 + index % 3)
        cache.append(token, token)
        cache.attend(token)
        return same_bits(narrowmm.matmul(x, weights), wanted)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(200)))
    assert len(cache) == 600


def test_the_default_follows_the_affinity():
    assert 1 <= narrowmm.threads() <= len(os.sched_getaffinity(0))
    code = """
        import os, narrowmm
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(narrowmm.threads())"""
    assert run_python(code) == "1"
    with pytest.raises(ValueError, match="threads"):
        narrowmm.set_threads(0)


def test_a_child_of_fork_has_threads_again():
    code = f"""{SETUP}
narrowmm.set_threads(3)
narrowmm.matmul(x, weights)
if os.fork() == 0:
    print(round(narrowmm.matmul(x, weights)[0, 0]), len(os.listdir("/proc/self/task")))
else:
    assert os.wait()[1] == 0
"""
    assert run_python(code) == "1024 3"


def test_a_daemon_thread_may_be_in_a_call_at_exit():
    code = f"""{SETUP}
def work():
    while True:
        narrowmm.matmul(x, weights)
        busy.set()
busy = threading.Event()
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
busy.wait()
print("done")
"""
    for _ in range(5):
        assert run_python(code) == "done"


def test_importing_takes_nothing_but_numpy():
    code = """
        import sys, narrowmm
        print(sorted({"torch", "tokenizers", "huggingface_hub", "scipy"} & set(sys.modules)))"""
    assert run_python(code) == "[]"
    needs = metadata.requires("narrowmm")
    assert [need for need in needs if "extra" not in need] == ["numpy>=1.26"]


def test_the_wheel_has_its_other_parts():
    assert narrowmm.__version__ == metadata.version("narrowmm")
    assert (
        subprocess.check_output([COMMAND, "isas"], text=True).split() == narrowmm.isas()
    )
    assert ctypes.CDLL(narrowmm.llama_cpp.plugin_path()).ggml_backend_init
    assert "py.typed" in {file.name for file in metadata.files("narrowmm")}
    assert all(getattr(narrowmm, name).__doc__ for name in narrowmm.__all__)
