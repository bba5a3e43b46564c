"""A loop as machine code. numba makes it, and llvmlite alone loads it, ten times sooner.

The code takes one pointer, to a 64-bit word for each field of each argument: the integer itself,
or the address of the array.
"""

import ctypes
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

_ENTRY = "ctxsim_loop"


class Loaded:
    def __init__(self, code: bytes, example: Sequence[Any]) -> None:
        self._layout = _layout(example)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        address = self._engine.get_function_address(_ENTRY)
        self._function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)

    def __call__(self, *arguments: Any) -> None:
        if _layout(arguments) != self._layout:
            raise TypeError("The loop was compiled for arrays of other types.")
        fields = [field for columns in arguments for field in columns]
        words = [f.ctypes.data if isinstance(f, np.ndarray) else f for f in fields]
        self._function((ctypes.c_int64 * len(words))(*words))


def name_of(loop: Callable[..., None], example: Sequence[Any]) -> str:
    """Differs whenever the machine code would."""
    definitions = [
        (name, value.__code__.co_code, value.__code__.co_consts, value.__code__.co_names)
        if inspect.isfunction(value)
        else (name, value)
        for name, value in _globals_of_steps(loop)
    ]
    machine = (llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_name())
    facts = (definitions, [c._fields for c in example], _layout(example), machine, _features())
    return f"{loop.__name__}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:20]}"


def machine_code(loop: Callable[..., None], example: Sequence[Any]) -> bytes:
    import numba
    from numba.extending import register_jitable

    types: Any = numba.types

    def numba_type(field: Any) -> Any:
        if not isinstance(field, np.ndarray):
            return types.int64
        return types.CPointer(
            types.uint8 if field.dtype == np.bool_ else numba.from_dtype(field.dtype)
        )

    # With no memory management and no exceptions, the code calls nothing in numba's runtime.
    options: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
    for _, value in _globals_of_steps(loop):
        if inspect.isfunction(value):
            register_jitable(forceinline=True, **options)(value)
    tuples = [types.BaseTuple.from_types([*map(numba_type, c)], type(c)) for c in example]
    signature = types.void(types.CPointer(types.Tuple(tuples)))
    compiled = numba.cfunc(signature, **options)(lambda words: loop(*words[0]))
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = _ENTRY
    return bytes(_machine().emit_object(module))


def _globals_of_steps(loop: Callable[..., None]) -> Iterator[tuple[str, Any]]:
    """The functions and constants of the loop's module, and of every module that it may call."""
    modules = [sys.modules[loop.__module__]]
    for module in modules:
        for name, value in inspect.getmembers(module):
            home = sys.modules[value.__module__] if inspect.isfunction(value) else value
            if inspect.ismodule(home) and home not in modules:
                modules.append(home)
            if inspect.isfunction(value) or type(value) in (int, bool, float):
                yield name, value


def _layout(arguments: Sequence[Any]) -> list[str]:
    return [f.dtype.str if isinstance(f, np.ndarray) else "" for c in arguments for f in c]


def _features() -> str:
    return str(llvm.get_host_cpu_features().flatten())


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(llvm.get_host_cpu_name(), _features(), opt=3, jit=True)
