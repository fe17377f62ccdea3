"""Compilation, with a cache that cannot go stale.

numba keys its cache on the kernel's own file, so it misses an edit to a helper in another. Here
the cache entry's name carries a digest of every source file that a kernel could depend on. A
process that has seen one of those edited neither reads the cache nor writes to it.
"""

import functools
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic

from sim.core.errors import InputError
from sim.core.sources import is_kernel_source, kernel_digest

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: every CPU must round alike. NumPy's error model leaves loops free of branches.
_OPTIONS = {"nogil": True, "error_model": "numpy"}
_CACHE_LINE = 64
_lock = threading.Lock()
_fresh_depth = 0

# glibc keeps freed memory up to twice the largest block that it has freed. Without this one, it
# may hand each piece's arrays back to the system, and their page faults triple a simulation's time.
np.empty(2**24, np.uint8)


def step(function: Function) -> Function:
    """Compile a helper that kernels call."""
    return cast(Function, numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Kernels outside the package are never cached."""
    cacheable = is_kernel_source(Path(function.__code__.co_filename))
    compiled: dict[bool, Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        # Once compiled afresh, that version serves the rest of the process.
        cache = cacheable and not _fresh_depth and False not in compiled
        if cache not in compiled:
            with _lock:
                compiled.setdefault(cache, _compile(function, cache))
        return compiled[cache](*arguments)

    return cast(Function, call)


def _compile(function: Callable[..., Any], cache: bool) -> Any:
    if numba.config.DISABLE_JIT:
        raise InputError(
            "NUMBA_DISABLE_JIT is set, and trajsim's kernels run only compiled. Unset it."
        )
    digest = kernel_digest() if cache else None
    if digest is None:
        return step(function)
    function.__qualname__ = f"{function.__name__}_{digest}"
    try:
        return numba.njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    except RuntimeError:  # numba found no folder that it may write to
        return step(function)


@contextmanager
def fresh_kernels() -> Iterator[None]:
    """Inside, no kernel runs machine code that came from the cache."""
    global _fresh_depth
    usual = numba.config.CACHE_DIR
    # An empty folder, for the kernels that a user's experiment asks numba itself to cache.
    with tempfile.TemporaryDirectory() as numba.config.CACHE_DIR:
        _fresh_depth += 1
        try:
            yield
        finally:
            _fresh_depth -= 1
            numba.config.CACHE_DIR = usual


@step
def aligned_empty(count: int, dtype: Any) -> Any:
    """`np.empty`, starting at a cache line, so that no vector in it spans two."""
    size = count * np.empty(0, dtype).itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    start = -np.int64(memory.ctypes.data) % _CACHE_LINE
    return memory[start : start + size].view(dtype)


def _count_bits(typing_context: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, values: builder.ctpop(values[0])


def _rotate_right(typing_context: Any, bits: Any, places: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = values[0].type
        funnel = builder.module.declare_intrinsic(
            "llvm.fshr", [word], numba.core.cgutils.ir.FunctionType(word, [word] * 3)
        )
        return builder.call(funnel, [values[0], values[0], values[1]])

    return bits(bits, bits), generate


# numba widens integer arithmetic to 64 bits; these keep their argument's width, and vectorise.
count_bits: Callable[[Any], Any] = intrinsic(_count_bits)
rotate_right: Callable[[Any, Any], Any] = intrinsic(_rotate_right)
