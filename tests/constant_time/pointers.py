"""Traces an address back to the pointers that it is computed from."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Union

from ptx import Kernel
from semantics import Effect, Kind

WORDS = ("u64", "s64", "b64", "f64")


@dataclass(frozen=True)
class Field:
    """A 64-bit word of a parameter, or some element of an array that starts there."""

    parameter: str
    offset: int
    is_indexed: bool = False
    is_followed: bool = False
    """Stands instead for all the pointers in the table that the word points to."""

    def covers(self, other: "Field") -> bool:
        reaches = self.offset <= other.offset if self.is_indexed else self.offset == other.offset
        return reaches and (self.parameter, self.is_followed) == (other.parameter, other.is_followed)


# A string is a variable or a parameter whose own address was taken.
Origin = Union[Field, str]


class Pointers:
    def __init__(self, kernel: Kernel, effects: list[Effect]) -> None:
        self.kernel = kernel
        self.definitions: defaultdict[str, list[Effect]] = defaultdict(list)
        for effect in effects:
            for name in effect.results:
                self.definitions[name].append(effect)

    def origins(self, access: Effect) -> set[Origin]:
        found: set[Origin] = set()
        pending = [(name, False) for name in access.address.names]
        seen = set(pending)
        while pending:
            name, is_followed = pending.pop()
            if name in self.kernel.parameters and is_followed:
                # The pointer was read from a parameter, but there is no telling where.
                found.add(Field(name, 0, is_indexed=True))
            elif name in self.kernel.parameters or name in self.kernel.variables:
                found.add(name)
            for definition in self.definitions[name]:
                is_load = definition.kind is Kind.LOAD
                # A truth value or a narrow word can choose among pointers or index one, but is none itself.
                is_narrow = not definition.has(*WORDS) if is_load else definition.instruction.text.startswith("cvt.u32.")
                if definition.instruction.opcode == "setp" or is_narrow:
                    continue
                if is_load and (fields := self.fields_read(definition, name)):
                    found.update(replace(field, is_followed=is_followed) for field in fields)
                    continue
                sources = {(source, is_followed or is_load) for source in definition.inputs} - seen
                pending += sources
                seen |= sources
        return found

    def fields_read(self, load: Effect, result: str) -> set[Field]:
        displacement = load.address.constant
        element = 8 * load.results.index(result)
        return {
            field
            for name in load.address.names
            for field in self.fields_at(name, (displacement or 0) + element, displacement is None, frozenset())
        }

    def fields_at(self, name: str, offset: int, is_indexed: bool, path: frozenset[str]) -> set[Field]:
        """Where in the parameters the address `name + offset` may point."""
        if name in self.kernel.parameters:
            return {Field(name, offset, is_indexed)}
        fields: set[Field] = set()
        if name in path:
            return fields
        # A register that is set in several places may be a pointer that a loop advances.
        definitions = self.definitions[name]
        is_indexed |= len(definitions) > 1 and self.is_advanced(name)
        for definition in definitions:
            for source, step in steps(definition):
                fields |= self.fields_at(source, offset + (step or 0), is_indexed or step is None, path | {name})
        return fields

    def is_advanced(self, name: str) -> bool:
        pending, seen = [name], set[str]()
        while pending:
            sources = {source for definition in self.definitions[pending.pop()] for source, _ in steps(definition)}
            pending += sources - seen
            seen |= sources
        return name in seen


def steps(definition: Effect) -> list[tuple[str, int | None]]:
    """The addresses that a result may be an offset from, each with that offset if it is constant."""
    opcode, sources = definition.instruction.opcode, definition.instruction.operands[1:]
    if opcode in ("mov", "cvta", "selp"):
        return [(name, 0) for operand in sources[:2] for name in operand.names]
    if opcode in ("add", "sub", "or") and definition.has(*WORDS):
        step = sources[1].constant if opcode == "add" else None
        return [(name, step) for operand in sources for name in operand.names]
    if opcode == "mad" and definition.has("wide", *WORDS):
        return [(name, None) for name in sources[2].names]
    return []
