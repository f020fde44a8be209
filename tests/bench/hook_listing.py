"""Reduces instrumented IR to a listing that does not depend on the exact code that a pass emits.

Each function becomes its original instructions and its hook calls, in order. A value that the pass
added is replaced by the expression that computes it, and a pointer to a slot by the slot's
contents. Every value of the original module must have a name, as after `opt -passes=instnamer`.
"""

import hashlib
import re
import sys
from dataclasses import dataclass, field

PREFIX = "__instrumentor_"
LOCAL = r"%[\w.]+"
HOOK_CALL = re.compile(rf"call (\w+) @{PREFIX}(\w+)\((.*)\)")
FUNCTION = re.compile(r"^define [^@]*@([\w.]+)\((.*?)\n(.*?)^}", re.M | re.S)
SCALAR_SIZES = {"i1": 1, "half": 2, "float": 4, "double": 8, "ptr": 8, "x86_fp80": 16}

# Expanding a value recurses along its chain of operands, which can be hundreds of values long.
sys.setrecursionlimit(20_000)

# Offset to the typed operand that is stored there.
SlotContents = dict[int, str]


def split_operands(text: str) -> list[str]:
    """Splits at the commas outside brackets and string constants."""
    operands, depth, start = [], 0, 0
    for token in re.finditer(r'"[^"]*"|[][(){}<>,]', text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if token[0] == "," and depth == 0:
            operands.append(text[start : token.start()].strip())
            start = token.end()
    return [*operands, text[start:].strip()] if text else []


def get_alloc_size(ir_type: str) -> int:
    """For a scalar type, or an array or vector of scalars, on a 64-bit target."""
    if sequence := re.fullmatch(r"[\[<](\d+) x (\w+)[\]>]", ir_type):
        return int(sequence[1]) * get_alloc_size(sequence[2])
    return SCALAR_SIZES.get(ir_type) or int(ir_type[1:]) // 8


def get_field_offsets(packed_struct: str) -> list[int]:
    sizes = [get_alloc_size(member) for member in split_operands(packed_struct[2:-2].strip())]
    return [sum(sizes[:index]) for index in range(len(sizes))]


def parse_pack_headers(definition: str) -> SlotContents:
    """The sizes and type ids in the global from which LLVM's pass copies a value pack."""
    ir_type, initializer = re.findall(r"<\{.*?\}>", definition)
    members = zip(get_field_offsets(ir_type), split_operands(initializer[2:-2].strip()))
    return {offset: member for offset, member in members if member.startswith("i32 ")}


@dataclass
class FunctionListing:
    original_names: set[str]
    global_definitions: dict[str, str]
    # The following are keyed by the names of added values.
    definitions: dict[str, str] = field(default_factory=dict)
    slot_addresses: dict[str, tuple[str, int]] = field(default_factory=dict)
    slot_contents: dict[str, SlotContents] = field(default_factory=dict)
    slot_writers: dict[str, str] = field(default_factory=dict)
    expansions: dict[str, str] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    def expand_name(self, match: re.Match[str]) -> str:
        name = match[0]
        if name.startswith(f"@{PREFIX}.str"):
            return split_operands(self.global_definitions[name].split("constant ", 1)[1])[0]
        if name.startswith("@") or name not in self.definitions:
            return name
        if name not in self.expansions:
            text = self.expand_text(self.definitions[name])
            if call := re.match(r"hook \w+ (\w+)", text):
                text = f"{call[1]}#{hashlib.sha256(text.encode()).hexdigest()[:8]}"
            # Equivalent forms: a multiplication by 1, and a narrow load from a 64-bit slot.
            text = re.sub(r"^mul\(i64 1, (.*)\)$", r"\1", text)
            text = re.sub(r"^trunc\(i64 reload\(i64, (.*)\) to (\w+)\)$", r"reload(\2, \1)", text)
            self.expansions[name] = text
        return self.expansions[name]

    def expand_text(self, text: str) -> str:
        text = re.sub(r'"[^"]*"|[%@][\w.]+', self.expand_name, text)
        # instr zero-extends a vector of i1 in a slot, so that its padding bits are defined.
        return re.sub(r"i8 zext\(i\d bitcast\((<\d x i1> \S+) to i\d\) to i8\)", r"\1", text)

    def format_argument(self, argument: str) -> str:
        # instr passes 0 for an undefined constant, as docs/hooks.md lists.
        argument = re.sub(r"^i64 (poison|undef)$", "i64 0", argument.replace(" signext ", " "))
        name = argument.split()[-1]
        if name.startswith(f"@{PREFIX}initial_value"):
            ir_type_and_value = self.global_definitions[name].split("global ", 1)[1]
            value = split_operands(ir_type_and_value)[0]
            return f"slot(0: {value})"
        if name not in self.slot_contents:
            return argument
        # After offset 0, an `i64 0` is the padding of a value pack.
        entries = [
            f"{offset}: {value}"
            for offset, value in sorted(self.slot_contents[name].items())
            if offset == 0 or value != "i64 0"
        ]
        return f"slot({'; '.join(entries)})"

    def add_hook_call(self, name: str, call: re.Match[str]) -> None:
        arguments = split_operands(call[3])
        text = f"hook {call[1]} {call[2]}({', '.join(map(self.format_argument, arguments))})"
        name = name or f"%.call{len(self.lines)}"
        self.definitions[name] = text
        self.lines.append(text)
        for index, argument in enumerate(arguments):
            self.slot_writers[argument.split()[-1]] = f"{name}[{index}]"

    def track_slot(self, name: str, opcode: str, operands: list[str]) -> bool:
        """Interprets an added instruction that allocates or accesses a slot; else returns False."""
        addresses = [self.slot_addresses.get(operand.split()[-1]) for operand in operands]
        if opcode == "alloca" and not re.search(r"i64 %", operands[1]):
            self.slot_addresses[name] = (name, 0)
        elif opcode == "getelementptr" and addresses[1]:
            index = int(operands[-1].split()[-1])
            ir_type = operands[0].removeprefix("inbounds ").removeprefix("nuw ")
            offset = index if ir_type == "i8" else get_field_offsets(ir_type)[index]
            self.slot_addresses[name] = (addresses[1][0], offset)
        elif opcode == "store" and addresses[1]:
            slot, offset = addresses[1]
            if offset == 0:
                self.slot_contents[slot] = {}
            self.slot_contents[slot][offset] = operands[0]
        elif opcode == "load" and addresses[1]:
            slot, offset = addresses[1]
            self.definitions[name] = f"reload({operands[0]}, {self.slot_writers[slot]} + {offset})"
        else:
            return False
        return True

    def add_instruction(self, line: str) -> None:
        assignment = re.match(rf"({LOCAL}) = ", line)
        name, text = (assignment[1], line[assignment.end() :]) if assignment else ("", line)
        opcode, _, rest = text.partition(" ")
        operands = split_operands(rest)
        is_original = name in self.original_names
        if call := HOOK_CALL.match(text):
            self.add_hook_call(name, call)
        elif copy := re.search(rf"memcpy.*? ({LOCAL}), ptr (@{PREFIX}value_pack[\w.]*)", text):
            self.slot_contents[copy[1]] = parse_pack_headers(self.global_definitions[copy[2]])
        elif not is_original and self.track_slot(name, opcode, operands):
            pass
        elif is_original or not name:
            # Flags, attributes and metadata are left out: instr drops those that hooks can violate.
            opcode = opcode if opcode != "tail" else "call"
            self.lines.append(" ".join([name, opcode, *re.findall(r"[%@][\w.]+", rest)]).strip())
        elif opcode == "freeze":
            self.definitions[name] = rest.split()[-1]
        else:
            self.definitions[name] = f"{opcode}({rest})"


def list_functions(original_ir: str, instrumented_ir: str) -> dict[str, list[str]]:
    """Maps the name of each function in `instrumented_ir` to its listing."""
    original_names = {
        match[1]: set(re.findall(LOCAL, match[0])) for match in FUNCTION.finditer(original_ir)
    }
    global_definitions = dict(re.findall(r"^(@[\w.]+) = (.*)", instrumented_ir, re.M))
    listings = {}
    for name, _, body in FUNCTION.findall(instrumented_ir):
        listing = FunctionListing(original_names.get(name, set()), global_definitions)
        for line in re.findall(r"^  (\S.*)", body, re.M):
            listing.add_instruction(line)
        listings[name] = [listing.expand_text(line) for line in listing.lines]
    return listings
