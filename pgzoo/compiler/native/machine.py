"""Compiles kernels for this CPU, each once in a process, and calls lists of them."""

import ctypes
import ctypes.util
import hashlib
import re
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from pgzoo.compiler.native.llvm_text import Function

# Its table has, for each kernel, the kernel's address, a count, and that many operands. 0 ends it.
_RUN = """
define i32 @run(ptr %table) nounwind {
entry:
  br label %next
next:
  %at = phi ptr [%table, %entry], [%after, %call]
  %kernel = load ptr, ptr %at
  %ended = icmp eq ptr %kernel, null
  br i1 %ended, label %end, label %call
call:
  %count.at = getelementptr i64, ptr %at, i64 1
  %count = load i64, ptr %count.at
  %operands = getelementptr i64, ptr %at, i64 2
  %after = getelementptr i64, ptr %operands, i64 %count
  %fault = call i32 %kernel(ptr %operands)
  %fine = icmp eq i32 %fault, 0
  br i1 %fine, label %next, label %end
end:
  %result = phi i32 [0, %next], [%fault, %call]
  ret i32 %result
}

; A kernel whose operands are a count of turns, the first turn's table, a word for the turns taken,
; the address of a flag that ends it, a count of tables, and their addresses.
define i32 @repeat(ptr %operands) nounwind {
entry:
  %turns = load i64, ptr %operands
  %first.at = getelementptr i64, ptr %operands, i64 1
  %first = load i64, ptr %first.at
  %taken.at = getelementptr i64, ptr %operands, i64 2
  %halt.at.at = getelementptr i64, ptr %operands, i64 3
  %halt.at = load ptr, ptr %halt.at.at
  %count.at = getelementptr i64, ptr %operands, i64 4
  %count = load i64, ptr %count.at
  %tables = getelementptr i64, ptr %operands, i64 5
  br label %next
next:
  %turn = phi i64 [0, %entry], [%taken, %next]
  %position = add i64 %first, %turn
  %which = urem i64 %position, %count
  %table.at = getelementptr i64, ptr %tables, i64 %which
  %table = load ptr, ptr %table.at
  %fault = call i32 @run(ptr %table)
  %taken = add i64 %turn, 1
  %halt = load i8, ptr %halt.at
  %halt.wide = zext i8 %halt to i32
  %reason = or i32 %fault, %halt.wide
  %fine = icmp eq i32 %reason, 0
  %more = icmp ult i64 %taken, %turns
  %again = and i1 %fine, %more
  br i1 %again, label %next, label %end
end:
  store i64 %taken, ptr %taken.at
  ret i32 %fault
}

; A kernel whose operands are OpenMP's entry, the address of a thread count, two words of scratch,
; a count of tables, and their addresses. Each thread takes the next table that is left.
define i32 @fork(ptr %operands) nounwind {
  %parallel = load ptr, ptr %operands
  %threads.at.at = getelementptr i64, ptr %operands, i64 1
  %threads.at = load ptr, ptr %threads.at.at
  %threads = load i32, ptr %threads.at
  %scratch = getelementptr i64, ptr %operands, i64 2
  store <2 x i64> zeroinitializer, ptr %scratch, align 8
  call void %parallel(ptr @take_turns, ptr %scratch, i32 %threads, i32 0)
  %fault.at = getelementptr i64, ptr %scratch, i64 1
  %fault = load i32, ptr %fault.at
  ret i32 %fault
}

define void @take_turns(ptr %taken) nounwind {
entry:
  %fault.at = getelementptr i64, ptr %taken, i64 1
  %count.at = getelementptr i64, ptr %taken, i64 2
  %count = load i64, ptr %count.at
  %tables = getelementptr i64, ptr %taken, i64 3
  br label %next
next:
  %turn = atomicrmw add ptr %taken, i64 1 monotonic
  %more = icmp ult i64 %turn, %count
  br i1 %more, label %work, label %end
work:
  %table.at = getelementptr i64, ptr %tables, i64 %turn
  %table = load ptr, ptr %table.at
  %fault = call i32 @run(ptr %table)
  %worst = atomicrmw umax ptr %fault.at, i32 %fault monotonic
  br label %next
end:
  ret void
}
"""


class Built(NamedTuple):
    names: list[str]
    declarations: list[str]
    code: bytes


class Machine:
    """`cpu` is LLVM's name for one that this can stand in for, with vectors of `width` floats."""

    def __init__(self, cpu: str = "", width: int = 0) -> None:
        from llvmlite import binding

        self._llvm: Any = binding
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        binding.check_jit_execution()
        features = "" if cpu else binding.get_host_cpu_features().flatten()
        has = set(features.split(","))
        self.width = width or (16 if "+avx512f" in has else 8 if "+avx2" in has else 4)
        self.registers = 32 if self.width == 16 or "+neon" in has else 16
        # Kernels are written as they should run, so no pass need improve them.
        target = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
            cpu or binding.get_host_cpu_name(), features, opt=1, jit=True
        )
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(_RUN), target)
        self._engine.finalize_object()
        signature = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)
        self.run = signature(self._engine.get_function_address("run"))
        self.repeat: int = self._engine.get_function_address("repeat")
        self.fork: int = self._engine.get_function_address("fork")
        self.compiled: dict[str, int] = {}
        self.built: list[Built] = []
        self._lock, self._code = threading.Lock(), b""
        self._engine.set_object_cache(lambda module, code: setattr(self, "_code", code))

    def adopt(self, built: Sequence[Built]) -> None:
        """Take what another process on this machine has compiled."""
        with self._lock:
            for each in (each for each in built if self.compiled.keys().isdisjoint(each.names)):
                self._require_c_functions(each.declarations)
                self._engine.add_object_file(self._llvm.ObjectFileRef.from_data(each.code))
                self._finalise(each.names)

    def _finalise(self, names: Iterable[str]) -> None:
        self._engine.finalize_object()
        self.compiled |= {name: self._engine.get_function_address(name) for name in names}

    def addresses(self, functions: Sequence[Function]) -> list[int]:
        texts = [function.text() for function in functions]
        names = [f"k{hashlib.sha256(text.encode()).hexdigest()[:24]}" for text in texts]
        with self._lock:
            new = {n: text for n, text in zip(names, texts, strict=True) if n not in self.compiled}
            if new:
                declared = sorted({line for each in functions for line in each.declarations})
                self._require_c_functions(declared)
                defined = [f"define i32 @{name}{text}" for name, text in new.items()]
                module = self._llvm.parse_assembly("\n".join([*declared, *defined]))
                module.verify()
                self._engine.add_module(module)
                self._finalise(new)
                self.built.append(Built([*new], declared, self._code))
                self._engine.remove_module(module)  # its code stays
        return [self.compiled[name] for name in names]

    def _require_c_functions(self, declarations: Sequence[str]) -> None:
        """LLVM would end the process over a name that it cannot find."""
        for name in re.findall(r"@(\w+)\(", " ".join(declarations)):
            if not self._llvm.address_of_symbol(name):
                library = ctypes.CDLL(ctypes.util.find_library("m") or "ucrtbase")
                self._llvm.add_symbol(name, ctypes.cast(library[name], ctypes.c_void_p).value)


@cache
def this_machine() -> Machine | str:
    """Or why there is none."""
    try:
        return Machine()
    except (ImportError, OSError, RuntimeError) as error:
        return f"this machine cannot run generated code ({error})"


def machine_if(native: bool) -> Machine | None:
    return found if native and isinstance(found := this_machine(), Machine) else None
