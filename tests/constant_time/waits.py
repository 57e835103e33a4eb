"""Finds where a kernel may touch an operand before `await_operands`, and so race with the kernel before it."""

from collections.abc import Iterator

from ptx import Instruction, Kernel
from semantics import WITH_ADDRESS, Effect, Kind
from taint import Analysis


def early_accesses(analysis: Analysis) -> list[Instruction]:
    """The accesses to anything but tables and the block's own memory that some path reaches without a wait."""
    effects = (analysis.effects[position] for position in sorted(reached_without_wait(analysis.kernel)))
    return [effect.instruction for effect in effects if needs_wait(analysis, effect)]


def needs_wait(analysis: Analysis, effect: Effect) -> bool:
    if effect.kind not in WITH_ADDRESS or effect.has("shared", "local", "param", "const"):
        return False
    return effect.kind is not Kind.LOAD or not analysis.is_public(effect)


def reached_without_wait(kernel: Kernel) -> set[int]:
    """Every branch is taken to go both ways, and a wait under a predicate to be skipped."""
    reached: set[int] = set()
    pending = [0]
    while pending:
        position = pending.pop()
        if position < len(kernel.instructions) and position not in reached:
            reached.add(position)
            pending += successors_without_wait(kernel, position)
    return reached


def successors_without_wait(kernel: Kernel, position: int) -> Iterator[int]:
    instruction = kernel.instructions[position]
    if instruction.opcode == "bra":
        yield from kernel.labels[instruction.operands[0].names[0]]
    is_wait = instruction.opcode == "griddepcontrol" and "wait" in instruction.modifiers
    if instruction.guard or not (is_wait or instruction.opcode in ("bra", "ret", "exit")):
        yield position + 1
