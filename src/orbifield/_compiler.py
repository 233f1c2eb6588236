"""Numba's compiler, without work that kernels do not need. The first run waits for all of it."""

from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class KernelCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module follow, and do all that these would."""
        module.data_layout = self._codegen._data_layout


def ignore_constants(kernel: Any) -> None:
    """Numba would compile the kernel again for each constant that another one passes to it."""
    find = kernel.get_call_template
    kernel.get_call_template = lambda args, named: find(list(map(types.unliteral, args)), named)
