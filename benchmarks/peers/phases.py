"""The two phases of running a language model, whose means are reported apart."""

import re

DECODE = "decode (M = 1, cold)"
PREFILL = "prefill (M ≥ 32)"
PHASES = (DECODE, PREFILL)


def phase_of(case_name: str) -> str | None:
    """Goes by the name, since that is what the JSON has."""
    if phase := {"decode": DECODE, "prefill": PREFILL}.get(case_name.split()[-1]):
        return phase
    dense = re.fullmatch(r"(?:\w+ )?(\d+)x\d+x\d+( cold)?", case_name)
    if not dense:
        return None
    if int(dense[1]) == 1 and dense[2]:
        return DECODE
    return PREFILL if int(dense[1]) >= 32 else None
