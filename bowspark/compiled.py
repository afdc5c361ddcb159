"""Compile the hottest loops with Numba, and later load their machine code without Numba.

Numba's own cache takes over half a second to open, in every process, which is more than a small
input takes to count. So a loop is compiled as a C function and kept as an object file, and later
processes need only llvmlite, Numba's binding to LLVM, to load it. The code suits any recent
processor of the same architecture, so that it can travel to executors with the package.

A loop gets each array as a bare pointer, which it can only index. Lengths are arguments, and its
caller must check the bounds, as `arrays.py` helps to do. It allocates nothing, returns an integer,
and runs without the interpreter's lock. It must have no way to raise, not even `**`, or its code
cannot be kept.
"""

import ctypes
import hashlib
import os
import platform
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np

from bowspark.machine import cache_folder

F = TypeVar("F", bound=Callable[..., Any])
Kinds = tuple[Any, ...]  # For each argument, the dtype of an array, or None for an integer.

_ENTRY = "bowspark_loop"
_OF_THE_C_LIBRARY = ("sqrt",)  # Numba calls it by name, and every process has it.
_CHECK_BYTES = hashlib.sha256().digest_size
_BESIDE_THE_SOURCE = Path(__file__).with_name("__pycache__")
# What the level x86-64-v3 adds, which servers have had since 2015. The loops gain from its vectors.
_X86_V3 = ("avx2", "bmi", "bmi2", "cx16", "f16c", "fma", "lzcnt", "movbe", "popcnt", "sse4.2")
_waiting_helpers: list[Callable[..., Any]] = []
_loaded: dict[str, bytes] = {}

_lock = Lock()
if hasattr(os, "register_at_fork"):  # A child must not inherit the lock, or LLVM, in mid-use.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def helper(function: F) -> F:
    """Let the compiled loops of the same module call this function.

    A loop's stored code is renewed only when its own module changes, or this one.
    """
    _waiting_helpers.append(function)
    return function


def prefetch(array: Any, index: int) -> None:
    """In a loop, start to fetch a value that is needed soon. An index out of bounds is harmless."""


def lowest_bit(bits: np.uint64) -> int:
    """Find the place of the lowest bit that is set. In a loop, this is one instruction."""
    return (int(bits) & -int(bits)).bit_length() - 1


@helper
def eight_bytes(data: Any, start: int) -> np.uint64:
    """In a loop, read eight bytes as one integer. The compiler makes a single read of them."""
    value = np.uint64(0)
    for n in range(8):
        value |= np.uint64(data[start + n]) << np.uint64(8 * n)
    return value


def compiled(loop: F) -> F:
    """Run a function of integers and arrays as machine code, made once for each set of dtypes."""
    versions: dict[Kinds, Any] = {}
    # Read now, since an upgrade may replace the files while this process runs.
    sources = (_source_digest(loop.__module__), _source_digest(__name__))

    @wraps(loop)
    def call(*arguments: Any) -> int:
        kinds = tuple([a.dtype if isinstance(a, np.ndarray) else None for a in arguments])
        values = list(map(_as_c_value, arguments))
        if kinds not in versions:
            with _lock:
                versions[kinds] = versions.get(kinds) or _machine_code(loop, sources, kinds)
        return versions[kinds](*values)

    return call  # type: ignore[return-value]


def loaded_files() -> dict[str, bytes]:
    """Give the file of each loop that this process has run, by its path inside the package."""
    with _lock:
        return {f"{_BESIDE_THE_SOURCE.name}/{n}": _with_check(c) for n, c in _loaded.items()}


def _as_c_value(argument: Any) -> int:
    if not isinstance(argument, np.ndarray):
        return argument
    if not argument.flags.c_contiguous:
        raise ValueError("A compiled loop needs arrays whose values lie side by side.")
    return argument.ctypes.data


def _machine_code(loop: Callable[..., int], sources: tuple[str, str], kinds: Kinds) -> Any:
    """Give a ctypes function, from the cache if it is there."""
    import llvmlite.binding as llvm

    recipe = repr((sources, list(map(str, kinds)), sys.platform, platform.machine(), _processor()))
    name = f"{loop.__name__.strip('_')}-{hashlib.sha256(recipe.encode()).hexdigest()[:32]}.loop"
    if (code := _stored(name)) is None:
        function = _by_numba(loop, kinds)
        if (code := _object_code(function)) is None:
            warnings.warn(f"Every process must compile {loop.__name__} anew.", stacklevel=1)
            return _as_callable(function.address, kinds, function)
        _store(name, code)
    _loaded[name] = code
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _this_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return _as_callable(engine.get_function_address(_ENTRY), kinds, engine)


def _as_callable(address: int, kinds: Kinds, owner: object) -> Any:
    arguments = (ctypes.c_int64 if kind is None else ctypes.c_void_p for kind in kinds)
    function: Any = ctypes.CFUNCTYPE(ctypes.c_int64, *arguments)(address)
    function.owner = owner  # The code is freed with its owner.
    return function


def _by_numba(loop: Callable[..., int], kinds: Kinds) -> Any:
    import numba
    from numba.extending import register_jitable

    _define_instructions()
    while _waiting_helpers:
        register_jitable(error_model="numpy", forceinline=True)(_waiting_helpers.pop())
    types = (numba.int64 if k is None else numba.types.CPointer(numba.from_dtype(k)) for k in kinds)
    # A program may set NUMBA_DISABLE_JIT to debug its own code, but our loops must still compile.
    was_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
    try:
        return numba.cfunc(numba.int64(*types), error_model="numpy", forceinline=True)(loop)
    finally:
        numba.config.DISABLE_JIT = was_disabled


@cache
def _define_instructions() -> None:
    """Tell Numba which of LLVM's instructions `prefetch` and `lowest_bit` stand for."""
    from llvmlite import ir
    from numba import types
    from numba.extending import intrinsic, overload

    def emit_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(builder.gep(values[0], [values[1]]), ir.IntType(8).as_pointer())
        # For reading, into every level of the cache, as data.
        arguments = [address, *map(ir.IntType(32), (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), arguments)

    def emit_lowest_bit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    fetch = intrinsic(lambda _, array, index: (types.void(array, types.int64), emit_prefetch))
    count = intrinsic(lambda _, bits: (types.int64(types.uint64), emit_lowest_bit))
    overload(prefetch)(lambda array, index: lambda array, index: fetch(array, index))
    overload(lowest_bit)(lambda bits: lambda bits: count(bits))


def _object_code(function: Any) -> bytes | None:
    """Make an object file of a compiled function, unless it calls into Numba or Python."""
    import llvmlite.binding as llvm

    module = llvm.parse_assembly(function.inspect_llvm())
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name == function.native_name:
            symbol.name = _ENTRY
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
        elif not symbol.name.startswith("llvm.") and symbol.name not in _OF_THE_C_LIBRARY:
            return None
    return _this_machine().emit_object(module)


def _this_machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(_processor(), opt=3, jit=True)


@cache
def _processor() -> str:
    """Name the class of processors, this one among them, for which loops are compiled."""
    import llvmlite.binding as llvm

    with suppress(RuntimeError):  # LLVM cannot list the features on every system.
        features = llvm.get_host_cpu_features()
        if all(features.get(name) for name in _X86_V3):
            return "x86-64-v3"
    return "generic"


@cache
def _source_digest(module: str) -> str:
    return hashlib.sha256(_loader(module).get_source(module).encode()).hexdigest()


def _loader(module: str) -> Any:
    """Give a module's loader, which can read its source and the files beside it even in a zip."""
    spec: Any = sys.modules[module].__spec__
    return spec.loader


def _folders() -> Iterator[Path]:
    """List the places for the cache. Other users may write to neither, unlike a temporary one."""
    yield _BESIDE_THE_SOURCE
    with suppress(RuntimeError):  # Some accounts have no home.
        yield cache_folder()


def _stored(name: str) -> bytes | None:
    for folder in _folders():
        with suppress(OSError):
            file = folder / name
            is_own = folder == _BESIDE_THE_SOURCE
            content = _loader(__name__).get_data(str(file)) if is_own else file.read_bytes()
            if _with_check(code := content[_CHECK_BYTES:]) == content:
                return code
    return None


def _with_check(code: bytes) -> bytes:
    return hashlib.sha256(code).digest() + code


def _store(name: str, code: bytes) -> None:
    """Keep the code in the first folder that can be written. With none, each process compiles."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            draft = folder / f"{name}.{uuid4().hex}"
            draft.write_bytes(_with_check(code))
            draft.replace(folder / name)
            return
