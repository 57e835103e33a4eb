"""What each instruction reads and writes. One that is not listed here fails the check."""

from dataclasses import dataclass
from enum import Enum, auto

from ptx import GEOMETRY, Instruction, Kernel, Operand


class Kind(Enum):
    ARITHMETIC = auto()
    DIVISION = auto()
    CONTROL = auto()
    LOAD = auto()
    PREFETCH = auto()
    STORE = auto()
    ATOMIC = auto()
    UNKNOWN = auto()


OPCODES = {
    Kind.ARITHMETIC: "abs add addc and bfe bfi bfind brev clz copysign cvt cvta fma lop3 mad madc max min mma mov mul "
    "neg not or popc prmt selp setp shf shl shr sub subc xor",
    # These become routines that branch on their operands.
    Kind.DIVISION: "div rcp rem rsqrt sqrt",
    Kind.CONTROL: "bar bra exit griddepcontrol ret",
    Kind.LOAD: "ld",
    Kind.PREFETCH: "prefetch",
    Kind.STORE: "st",
    Kind.ATOMIC: "atom",
}
KINDS = {opcode: kind for kind, opcodes in OPCODES.items() for opcode in opcodes.split()}
WITH_RESULT = {Kind.ARITHMETIC, Kind.DIVISION, Kind.LOAD, Kind.ATOMIC}
WITH_ADDRESS = {Kind.LOAD, Kind.PREFETCH, Kind.STORE, Kind.ATOMIC}

# Whether a compare-and-swap writes depends on memory, a barrier with a reduction has a result, and a store to a
# parameter prepares a call.
UNKNOWN_FORMS = {"atom": "cas", "bar": "red", "st": "param"}


@dataclass(eq=False)
class Effect:
    instruction: Instruction
    kind: Kind
    results: list[str]
    inputs: list[str]
    """Everything that is read: the guard, the carry and the address too."""
    address: Operand

    def has(self, *modifiers: str) -> bool:
        """Whether the instruction has any of these, with or without a qualifier such as `::cta`."""
        return any(modifier.partition(":")[0] in modifiers for modifier in self.instruction.modifiers)


def effects_of(kernel: Kernel) -> list[Effect]:
    known = kernel.registers | kernel.parameters | kernel.variables | GEOMETRY
    return [effect_of(instruction, known) for instruction in kernel.instructions]


def effect_of(instruction: Instruction, known: set[str]) -> Effect:
    kind = KINDS.get(instruction.opcode, Kind.UNKNOWN)
    # The operand of a branch is a label.
    operands = [] if instruction.opcode == "bra" else instruction.operands
    results = operands[0].names if kind in WITH_RESULT else []
    sources = operands[1:] if kind in WITH_RESULT else operands
    inputs = [name for operand in sources for name in operand.names] + instruction.guard
    addresses = [operand for operand in sources if operand.is_address]
    effect = Effect(
        instruction,
        kind,
        results + instruction.carry_out,
        inputs + instruction.carry_in,
        addresses[0] if addresses else Operand([], True, None),
    )
    if (
        not known.issuperset(results + inputs)
        or len(addresses) != (1 if kind in WITH_ADDRESS else 0)
        or (instruction.opcode in UNKNOWN_FORMS and effect.has(UNKNOWN_FORMS[instruction.opcode]))
    ):
        effect.kind = Kind.UNKNOWN
    return effect
