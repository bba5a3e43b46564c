"""Memory that Python has freed, but that the process still holds."""

import ctypes
import sys


def give_back_freed_memory() -> None:
    """glibc keeps the gaps that scans and arrays leave, though what comes next may not fit them."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
