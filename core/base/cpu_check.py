"""Detection of CPUs without SSE4.2. numpy crashes on them, so this module imports no compiled library."""

import sys
from contextlib import suppress
from pathlib import Path

from core.base.i18n import LazyString

UNSUPPORTED_CPU = LazyString(
    "Scorelens needs a processor with SSE4.2 (x86-64-v2), and this one lacks it. In a virtual machine, ask for the "
    "host's processor model to be passed through."
)
_CPUINFO_PATH = Path("/proc/cpuinfo")
_PF_SSE4_2_INSTRUCTIONS_AVAILABLE = 38
# Earlier Windows builds report SSE4.2 as absent on every CPU.
_WINDOWS_10_2004 = 19041


def is_cpu_unsupported() -> bool:
    """Return True if the CPU lacks SSE4.2, and False if it has it or the OS does not report it."""
    if sys.platform == "win32":
        import ctypes

        is_detectable = sys.getwindowsversion().build >= _WINDOWS_10_2004
        return is_detectable and not ctypes.windll.kernel32.IsProcessorFeaturePresent(_PF_SSE4_2_INSTRUCTIONS_AVAILABLE)
    with suppress(OSError), _CPUINFO_PATH.open(encoding="ascii", errors="replace") as lines:
        flags = next((line.split() for line in lines if line.startswith("flags")), [])
        return "sse2" in flags and "sse4_2" not in flags
    return False


def is_unsupported_cpu_error(exception: BaseException) -> bool:
    """Return True if `exception` is numpy's own error about missing CPU features."""
    return "baseline optimizations" in str(exception)
