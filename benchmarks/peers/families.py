"""The families of jobs: a format of dense weights, or another kernel."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GgufFamily:
    """A block type of GGUF's. Its blocks are random bytes, but for the scales."""

    # The bytes of a block that hold its scales' exponents.
    exponents_at: tuple[int, ...]
    # What those bytes may be. By default they make an fp16 about 2^-10.
    exponents: range = range(0x14, 0x15)
    # Whether it runs unless --family names it.
    by_default: bool = True


# Each name is GGUF's, in lower case.
GGUF = {
    "q4_k": GgufFamily((1, 3)),
    "q5_k": GgufFamily((1, 3)),
    "q6_k": GgufFamily((209,)),
    "q8_0": GgufFamily((1,)),
    "iq4_xs": GgufFamily((1,)),
    "mxfp4": GgufFamily((0,), range(119, 122)),
    "q4_1": GgufFamily((1, 3), by_default=False),
    "q5_0": GgufFamily((1,), by_default=False),
    "q5_1": GgufFamily((1, 3), by_default=False),
    "q2_k": GgufFamily((81, 83), by_default=False),
    "q3_k": GgufFamily((109,), by_default=False),
    "iq4_nl": GgufFamily((1,), by_default=False),
    "nvfp4": GgufFamily((0, 1, 2, 3), range(0x10, 0x20), by_default=False),
    "iq1_s": GgufFamily((1,), by_default=False),
    "iq1_m": GgufFamily((55,), range(0x10, 0x20), by_default=False),
    "iq2_xxs": GgufFamily((1,), by_default=False),
    "iq2_xs": GgufFamily((1,), by_default=False),
    "iq2_s": GgufFamily((1,), by_default=False),
    "iq3_xxs": GgufFamily((1,), by_default=False),
    "iq3_s": GgufFamily((1,), by_default=False),
    "tq1_0": GgufFamily((53,), by_default=False),
    "tq2_0": GgufFamily((65,), by_default=False),
    "q1_0": GgufFamily((1,), by_default=False),
    "q2_0": GgufFamily((1,), by_default=False),
    "f8_e4m3": GgufFamily((0,), range(0x7F), by_default=False),
}

INT4 = ("int4_b32", "int4_b128")
# bf16 weights, where a library may round x to bf16 too. Workers know it as bf16.
ROUNDED = "bf16_rounded"
FLOATS = ("fp16", "bf16", ROUNDED, "f32")
DENSE = (*INT4, "int8", "int16", *FLOATS, *GGUF)
# Those of model_cases.py.
MODEL = ("rowwise", "attention")
ALL = (*DENSE, "experts", "spmm", "reduce", "quantize", *MODEL)
DEFAULT = tuple(name for name in ALL if name not in GGUF or GGUF[name].by_default)
