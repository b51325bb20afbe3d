"""The `@kernel` decorator: Numba's `njit`, with a cache that cannot go stale.

Numba's own cache checks only the file that defines a function, although the compiled code also
holds callees and constants from other files. Ours is a folder named by the hash of the module and
of all the package's modules that it imports. It lies in NUMBA_CACHE_DIR, or else in the user's
cache folder. Where that cannot be written, each process compiles for itself.
"""

import ast
import functools
import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from filelock import FileLock
from numba.core import caching

_NUMBA_SETTINGS: Any = numba.config
_LONGEST_WAIT = 120.0
"""Seconds to wait for another process to compile a kernel. That process may be frozen."""


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compiles a function at its first call. Use as `@kernel`, or with `njit`'s options."""
    if function is None:
        return functools.partial(kernel, **options)
    dispatcher = numba.njit(**options)(function)
    if _NUMBA_SETTINGS.DISABLE_JIT:
        return dispatcher
    dispatcher._cache = cache = _SharedCache(function)
    load_or_compile = dispatcher.compile

    def compile_and_unlock(signature: Any) -> Any:
        try:
            return load_or_compile(signature)
        finally:
            cache.lock.release()

    dispatcher.compile = compile_and_unlock
    return dispatcher


class _Locator(caching._CacheLocator):
    """Tells Numba which folder holds a function's compiled code."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        root = _NUMBA_SETTINGS.CACHE_DIR or platformdirs.user_cache_path("zonemesh") / "kernels"
        self._py_file, self._hash = file, _source_hash(function.__module__)
        self._folder = Path(root, f"{function.__module__}-{self._hash[:20]}")

    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> "_Locator":
        return cls(py_func, py_file)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return self._hash

    def get_disambiguator(self) -> str:
        return "kernel"


class _CacheFormat(caching.CompileResultCacheImpl):
    """Numba's own file format, in our folders."""

    _locator_classes: Any = (_Locator,)


class _SharedCache(caching.FunctionCache):
    """On a miss, one process takes the lock and compiles, while the others wait for its result."""

    _impl_class = _CacheFormat

    @functools.cached_property
    def lock(self) -> FileLock:
        return FileLock(Path(self.cache_path, f"{self._impl.filename_base}.lock"), _LONGEST_WAIT)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            if (compiled := super().load_overload(sig, target_context)) is not None:
                return compiled
            self.lock.acquire()
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


@functools.cache
def _source_hash(module: str) -> str:
    """A hash of a module's source, and of the sources that it imports from its own package."""
    sources, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _read_module(name)
            waiting += imported
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()


@functools.cache
def _read_module(module: str) -> tuple[bytes, list[str]]:
    """A loaded module's source, and the modules of its package that its top level imports."""
    source, names = Path(sys.modules[module].__file__ or "").read_bytes(), []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and (origin := statement.module):
            names += [origin, *(f"{origin}.{alias.name}" for alias in statement.names)]
    package = module.partition(".")[0]
    return source, [n for n in names if n.partition(".")[0] == package and n in sys.modules]
