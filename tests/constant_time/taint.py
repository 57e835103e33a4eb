"""Finds where a kernel's control flow, addresses or divisions depend on secrets.

Whatever is read from memory is secret, except:

- a kernel parameter (`ld.param`);
- what `load_constant` (`ld.global.nc`) reads through a table's pointer;
- what a plain load (`ld.global`, `ld`) reads through one, at an address that does not depend on `threadIdx.x`;
- what `load_public` (`ld.global.cv`) reads in a kernel that reads no other operand, whose shared memory is then public
  too. Only `replace_rejected` may use it.

A pointer is a table's only if the kernel neither writes through it nor reads through it with `load` or `load_once`. A
call, an unknown instruction or an address that cannot be traced fails the check.

A register is secret if any of its definitions is, wherever that stands. This needs no control-flow graph: nvcc seldom
reuses a register, and a value that depends on a secret through a branch comes with a finding at that branch.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from pointers import Field, Origin, Pointers
from ptx import UNKNOWN_CARRY, Kernel
from semantics import WITH_ADDRESS, Effect, Kind, effects_of


class Leak(Enum):
    BRANCH = "control flow depends on a secret"
    PREDICATE = "whether memory is accessed depends on a secret"
    ADDRESS = "an address depends on a secret"
    DIVISION = "a division or a root depends on a secret"
    UNTRACED = "an operand's address comes from no known pointer, and so may be a table's"
    UNKNOWN = "the check does not know this instruction or one of its operands"


@dataclass
class Finding:
    leak: Leak
    line: int
    text: str


class Analysis:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.effects = effects_of(kernel)
        self.pointers = Pointers(kernel, self.effects)
        self.readers: defaultdict[str, list[Effect]] = defaultdict(list)
        for effect in self.effects:
            for name in effect.inputs:
                self.readers[name].append(effect)
        self.operand_accesses = {
            effect: self.pointers.origins(effect) for effect in self.effects if touches_operand(effect)
        }
        self.operand_fields = {
            origin for origins in self.operand_accesses.values() for origin in origins if isinstance(origin, Field)
        }
        self.per_thread = self.dependents(["%tid.x"])
        sources = [effect for effect in self.effects if self.reads_secret(effect)]
        self.public_loads = [effect for effect in self.effects if is_public_load(effect)]
        # `load_public` counts only in a kernel that reads no other operand, and so has no secret in shared memory.
        if self.public_loads and all(is_public_load(effect) or is_shared_load(effect) for effect in sources):
            sources = []
        loaded = [name for effect in sources for name in effect.results]
        self.secrets = self.dependents([UNKNOWN_CARRY, *loaded])

    def dependents(self, names: Iterable[str]) -> set[str]:
        reached = set(names)
        pending = list(reached)
        while pending:
            for reader in self.readers[pending.pop()]:
                pending += (name for name in reader.results if name not in reached)
                reached.update(reader.results)
        return reached

    def reads_secret(self, effect: Effect) -> bool:
        return effect.kind is Kind.ATOMIC or (effect.kind is Kind.LOAD and not self.is_public(effect))

    def is_public(self, load: Effect) -> bool:
        if load.has("param"):
            return True
        if load.has("shared", "local", "const") or load in self.operand_accesses:
            return False
        origins = self.pointers.origins(load)
        if not origins:
            return False
        if origins <= self.kernel.parameters:
            return True
        # A warp shares its prime, so a plain load that differs from thread to thread reads something else.
        if not load.has("nc") and not self.per_thread.isdisjoint(load.address.names):
            return False
        return all(map(self.is_table, origins))

    def is_table(self, origin: Origin) -> bool:
        if not isinstance(origin, Field) or origin.is_indexed:
            return False
        return not any(field.covers(origin) for field in self.operand_fields)

    def findings(self) -> list[Finding]:
        return [
            Finding(leak, effect.instruction.line, effect.instruction.text)
            for effect in self.effects
            for leak in self.leaks(effect)
        ]

    def leaks(self, effect: Effect) -> Iterator[Leak]:
        if effect.kind is Kind.UNKNOWN:
            yield Leak.UNKNOWN
        elif effect.kind is Kind.CONTROL and self.any_secret(effect.inputs):
            yield Leak.BRANCH
        elif effect.kind is Kind.DIVISION and self.any_secret(effect.inputs):
            yield Leak.DIVISION
        elif effect.kind in WITH_ADDRESS:
            if self.any_secret(effect.instruction.guard):
                yield Leak.PREDICATE
            if self.any_secret(effect.address.names):
                yield Leak.ADDRESS
            elif effect in self.operand_accesses and self.operand_accesses[effect] <= self.kernel.parameters:
                yield Leak.UNTRACED

    def any_secret(self, names: list[str]) -> bool:
        return not self.secrets.isdisjoint(names)


def is_public_load(effect: Effect) -> bool:
    return effect.kind is Kind.LOAD and effect.has("cv")


def is_shared_load(effect: Effect) -> bool:
    return effect.kind is Kind.LOAD and effect.has("shared")


def touches_operand(effect: Effect) -> bool:
    """Whether this is an access to global memory that the kernels never make to a table."""
    if effect.has("shared", "local", "param", "const"):
        return False
    if effect.kind is Kind.LOAD:
        return effect.has("cg", "cs", "lu", "cv", "volatile", "relaxed", "acquire")
    return effect.kind in (Kind.STORE, Kind.ATOMIC)
