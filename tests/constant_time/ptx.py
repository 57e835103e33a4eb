"""Reads PTX into kernels whose registers have unique names."""

from __future__ import annotations

import itertools
import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field

COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
ENTRY = re.compile(r"\.entry\s+([\w$]+)([^{]*)")
STATEMENT = re.compile(r"\s*([{}]|[\w$]+:|[^;]+;)")
INSTRUCTION = re.compile(r"(?:@!?(\S+)\s+)?(\S*)(.*)", re.DOTALL)
OPERAND = re.compile(r"\{[^}]*\}|[^,\s][^,]*")
NAME = re.compile(r"(?<![\w.])[%$A-Za-z_][\w$.]*")
NUMBER = re.compile(r"-?(?:[1-9]\d*|0)$")
VARIABLE = re.compile(r"\.(?:shared|local|global|const)\s+(?:\.align\s+\d+\s+)?\.\w+\s+([\w$]+)\s*[\[;=]")
PARAMETER = re.compile(r"([\w$]+)(?:\[\d+\])?\s*[,)]")
GEOMETRY = {f"%{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"}

CARRY_READERS = {"addc", "subc", "madc"}
UNKNOWN_CARRY = "carry from elsewhere"


@dataclass
class Operand:
    names: list[str]
    """Several for a vector or a pair of predicates, and none for a literal."""
    is_address: bool
    constant: int | None
    """The value of a decimal literal, or the displacement of an address."""


@dataclass(eq=False)
class Instruction:
    line: int
    text: str
    opcode: str
    modifiers: list[str]
    operands: list[Operand]
    guard: list[str]
    carry_in: list[str] = field(default_factory=list)
    carry_out: list[str] = field(default_factory=list)


@dataclass
class Kernel:
    name: str
    parameters: set[str]
    variables: set[str]
    registers: set[str] = field(default_factory=set)
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, list[int]] = field(default_factory=dict)
    """The positions of the instructions that each label stands before. Inline assembly may repeat a label."""


def parse(source: str) -> list[Kernel]:
    text = COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), source)
    variables = set(VARIABLE.findall(text))
    kernels = []
    for entry in ENTRY.finditer(text):
        kernel = Kernel(entry[1], set(PARAMETER.findall(entry[2].partition(")")[0] + ")")), variables)
        read_body(kernel, statements(text, entry.end()))
        kernels.append(kernel)
    if not kernels:
        raise ValueError("the PTX has no kernels")
    return kernels


def statements(text: str, position: int) -> Iterator[tuple[int, str]]:
    line, counted = 1, 0
    while match := STATEMENT.match(text, position):
        line += text.count("\n", counted, match.start(1))
        counted, position = match.span(1)
        yield line, match[1]


def read_body(kernel: Kernel, body: Iterator[tuple[int, str]]) -> None:
    # Inline assembly declares the same names in block after block, and each block's are its own.
    scope: ChainMap[str, str] = ChainMap()
    serial = itertools.count()
    # The flag is a new register each time it is set, so that a public chain of carries is not taken for a secret one.
    carry = UNKNOWN_CARRY
    for line, statement in body:
        if statement == "{":
            scope = scope.new_child()
        elif statement == "}":
            scope = scope.parents
            if len(scope.maps) == 1:
                return
        elif statement.endswith(":"):
            kernel.labels.setdefault(statement[:-1], []).append(len(kernel.instructions))
            carry = UNKNOWN_CARRY
        elif statement.startswith(".reg"):
            for name in declared_names(statement):
                scope[name] = f"{name}#{next(serial)}"
                kernel.registers.add(scope[name])
        elif not (statement.startswith(".pragma") or VARIABLE.match(statement)):
            instruction = read_instruction(line, statement[:-1], scope)
            sets_carry = "cc" in instruction.modifiers
            if instruction.opcode in CARRY_READERS or (sets_carry and instruction.guard):
                instruction.carry_in = [carry]
            if sets_carry:
                carry = f"carry#{next(serial)}"
                instruction.carry_out = [carry]
            kernel.instructions.append(instruction)
    raise ValueError(f"the body of {kernel.name} does not end")


def declared_names(declaration: str) -> list[str]:
    names = []
    for name, count in re.findall(r"[\s,]([%$A-Za-z_][\w$]*)(?:<(\d+)>)?", declaration):
        names += [f"{name}{number}" for number in range(int(count))] if count else [name]
    return names


def read_instruction(line: int, text: str, scope: ChainMap[str, str]) -> Instruction:
    def resolve(part: str) -> list[str]:
        return [scope.get(name, name) for name in NAME.findall(part) if name != "_"]

    def read_operand(part: str) -> Operand:
        is_address = part.startswith("[")
        number = NUMBER.match((part.strip("[] ").partition("+")[2] or "0") if is_address else part.strip())
        return Operand(resolve(part), is_address, int(number[0]) if number else None)

    guard, mnemonic, rest = INSTRUCTION.findall(text)[0]
    opcode, *modifiers = mnemonic.split(".")
    operands = [read_operand(part) for part in OPERAND.findall(rest)]
    return Instruction(line, " ".join(text.split()), opcode, modifiers, operands, resolve(guard))
