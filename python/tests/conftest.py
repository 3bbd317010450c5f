import narrowmm
import numpy as np
import pytest


@pytest.fixture
def normal():
    draw = np.random.default_rng(0)
    return lambda *shape: draw.standard_normal(shape, dtype=np.float32)


@pytest.fixture(autouse=True)
def default_settings():
    yield
    narrowmm.set_threads(None)
    narrowmm.set_isa(None)
