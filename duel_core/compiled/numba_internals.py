"""All that reaches below Numba's public interface: a few machine instructions, private options, and the disk cache.

`tests/compiled/test_numba_internals.py` names the part that a new Numba has broken.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from duel_core.io import sources

# Without Numba's runtime, compiled code cannot allocate, and pays for no reference counts.
KERNEL_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INNER_OPTIONS = {**KERNEL_OPTIONS, "no_cpython_wrapper": True}  # for functions that only compiled code calls

_BIT, _INT64 = ir.IntType(1), ir.IntType(64)


@intrinsic
def count(_typing: Any, members: Any) -> Any:
    """Compile `bits.count` to the processor's population count."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


def _nth_by_loop(members: int, n: int) -> int:
    for _ in range(n):
        members &= members - 1  # drops the lowest member
    return members & -members


@intrinsic
def nth(_typing: Any, members: Any, n: Any) -> Any:
    """Compile `bits.nth` to x86's `pdep` where there is one. With the loop, Sorts steps a third more slowly."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        members, n = args
        _, _, features = context.codegen().magic_tuple()
        if "+bmi2" in features:
            pdep_type = ir.FunctionType(_INT64, [_INT64, _INT64])
            pdep = cgutils.get_or_insert_function(builder.module, pdep_type, "llvm.x86.bmi.pdep.64")
            nth_bit = builder.call(pdep, [builder.shl(_INT64(1), n), members])
        else:
            nth_bit = context.compile_internal(builder, _nth_by_loop, signature, args)
        return builder.cttz(nth_bit, _BIT(0))  # counts the trailing zeros

    return types.int64(types.int64, types.int64), generate


def vector_writer(width: int) -> Any:
    """Return an intrinsic that does `bits.write` for `width` flags, in one vector store.

    With a plain loop, on a processor without AVX-512, a step of a small game takes up to a third longer.
    """

    @intrinsic
    def write(_typing: Any, out: Any, start: Any, members: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            array = context.make_array(out)(context, builder, args[0])
            start, members = args[1:]
            if context.enable_boundscheck:
                for index in (start, builder.add(start, _INT64(width - 1))):
                    cgutils.do_boundscheck(context, builder, index, array.nitems, 0)
            flags = builder.bitcast(builder.trunc(members, ir.IntType(width)), ir.VectorType(_BIT, width))
            vector = ir.VectorType(context.get_data_type(out.dtype), width)
            ones_and_zeros = builder.select(flags, vector([1] * width), vector(None))
            address = builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())
            builder.store(ones_and_zeros, address, align=1)
            return context.get_dummy_value()

        if out.ndim == 1 and out.layout == "C":
            return types.none(out, types.int64, types.int64), generate

    return write


def cache_on_disk(dispatcher: Any, modules: list[str]) -> None:
    """Keep a kernel's machine code on disk, for as long as the packages of these modules are unedited."""
    with suppress(RuntimeError):  # Numba found no folder that it may write to
        dispatcher._cache = _DiskCache(dispatcher.py_func, modules)


class _DiskCache(FunctionCache):
    """Numba's disk cache, changed so that a damaged file or a full disk costs only a compilation.

    Numba writes its index before the code, and reuses the code's file names. So a failed write, or two at once, can
    leave the index pointing at another signature's code. Here the code is stored with its own key.
    """

    def __init__(self, function: Callable[..., Any], modules: list[str]) -> None:
        super().__init__(function)
        self.modules = modules

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own version first loads all of its compiler, which takes longer than importing it, and is not needed.
        try:
            key = self._index_key(signature, context.codegen())
            stored_key, code = self._cache_file.load(key) or (None, None)
            if stored_key == key and sources.package_digest(self.modules):
                return self._impl.rebuild(context, code)
        except Exception:  # a damaged pickle can raise almost anything
            with suppress(OSError):
                self.flush()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            if sources.package_digest(self.modules) and self._impl.check_cachable(result):
                self._impl.locator.ensure_cache_path()
                key = self._index_key(signature, result.codegen)
                self._cache_file.save(key, (key, self._impl.reduce(result)))
