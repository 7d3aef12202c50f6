"""Small mechanical edits to a C kernel. To add a kind of edit, add an operator to OPERATORS."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

TOKEN = re.compile(
    r"/\*.*?\*/|[A-Za-z_]\w*|\d+(?:\.\d*)?(?:e-?\d+)?f?|[-+*/<>=!]=|\+\+|--|<<|>>|&&|\S", re.DOTALL
)
FLOAT_TYPES = {"real", "float", "double"}
INTEGER_TYPES = {"int", "int32_t", "int64_t"}
ASSIGNMENTS = {"=", "+=", "-=", "*="}


class Role(Enum):
    """What a token is part of."""

    SIGNATURE = auto()
    ARITHMETIC = auto()
    INDEX = auto()  # a subscript, or the declaration of a `size_t`
    LOOP = auto()  # the header of a `for`


@dataclass(frozen=True)
class Token:
    text: str
    start: int
    end: int
    role: Role


@dataclass(frozen=True)
class Edit:
    """Puts `text` in place of the characters from `start` to `end`."""

    operator: str
    start: int
    end: int
    text: str

    def apply(self, source: str) -> str:
        return source[: self.start] + self.text + source[self.end :]

    def line_number(self, source: str) -> int:
        return source.count("\n", 0, self.start) + 1


def tokenize(source: str) -> list[Token]:
    tokens: list[Token] = []
    role = Role.SIGNATURE
    # The roles to go back to, each with the token that closes the present one.
    outer: list[tuple[str, Role]] = []
    for match in TOKEN.finditer(source):
        text = match.group()
        if text.startswith("/*"):
            continue
        if text in ("(", "[", "{"):
            outer.append(({"(": ")", "[": "]", "{": "}"}[text], role))
            if text == "{":
                role = Role.ARITHMETIC
            elif text == "[":
                role = Role.INDEX
            elif tokens[-1].text == "for":
                role = Role.LOOP
        elif text == "size_t" and role is Role.ARITHMETIC:
            outer.append((";", role))
            role = Role.INDEX
        tokens.append(Token(text, match.start(), match.end(), role))
        if outer and text == outer[-1][0]:
            role = outer.pop()[1]
    return tokens


# An operator looks at one token. It gives the last token to replace, and the text for all of them.
Replacements = Iterator[tuple[int, str]]
Operator = Callable[[list[Token], int], Replacements]


def swapping(table: dict[str, str]) -> Operator:
    def swap(tokens: list[Token], at: int) -> Replacements:
        for other in table.get(tokens[at].text, "").split():
            yield at, other

    return swap


ARITHMETIC = {
    "+": "- *",
    "-": "+",
    "*": "/ +",
    "/": "*",
    "<<": ">>",
    ">>": "<<",
    "+=": "-= =",
    "-=": "+= =",
    "*=": "/= =",
}
COMPARISONS = {"<": "> <=", ">": "< >=", "&&": "||"}
NEIGHBOURS = {
    "expf": "exp2f expm1f",
    "expm1f": "expf",
    "logf": "log2f log10f log1pf",
    "tanhf": "atanf sinhf erff",
    "erff": "erfcf tanhf",
    "sqrt": "cbrt fabs",
    "fabsf": "+",
    "fmaxf": "fminf",
    "fminf": "fmaxf",
    "rintf": "truncf floorf ceilf",
    "round": "trunc",
    "LOWEST": "HIGHEST 0 (LOWEST+8)",
    "HIGHEST": "LOWEST (HIGHEST+1) (HIGHEST-8)",
    "INFINITY": "0",
    "FLT_MAX": "FLT_MIN",
}


def changing_constants(floats: Callable[[float], list[float]], steps: list[int]) -> Operator:
    def change(tokens: list[Token], at: int) -> Replacements:
        text = tokens[at].text
        if text.isdigit():
            for step in steps:
                yield at, f"({int(text) + step})"
        elif text[0].isdigit():
            for value in floats(float(text.rstrip("f"))):
                yield at, f"{value:#.9g}{'f' if text.endswith('f') else ''}"

    return change


def change_initial_value(tokens: list[Token], at: int) -> Replacements:
    if tokens[at].text == "0" and tokens[at - 1].text in ("=", "{"):
        for value in ("0.001", "0.05"):
            yield at, value


def closing(tokens: list[Token], at: int) -> int:
    """The bracket that closes the one at `at`."""
    depth = 0
    for index in range(at, len(tokens)):
        depth += (tokens[index].text in "([") - (tokens[index].text in ")]")
        if depth == 0:
            return index
    raise ValueError("a bracket is never closed")


def following(tokens: list[Token], at: int, text: str) -> int:
    return next(index for index in range(at, len(tokens)) if tokens[index].text == text)


def drop_statement(tokens: list[Token], at: int) -> Replacements:
    after = at + 1
    if not tokens[at].text.isidentifier() or tokens[at - 1].text not in ";{})":
        return
    if tokens[after].text == "[":
        after = closing(tokens, after) + 1
    if tokens[after].text in ASSIGNMENTS:
        yield following(tokens, at, ";"), "{}"


def variables(tokens: list[Token], at: int) -> dict[str, bool]:
    """The numbers in scope at a token, each with whether it is a float."""
    scopes: list[dict[str, bool]] = [{}]
    for index in range(1, at):
        text, before = tokens[index].text, tokens[index - 1].text
        if text == "{":
            scopes.append({})
        elif text == "}":
            scopes.pop()
        elif before in FLOAT_TYPES | INTEGER_TYPES and text.isidentifier():
            after = tokens[index + 1].text
            if after in ",)" or (after == "=" and following(tokens, index, ";") < at):
                scopes[-1][text] = before in FLOAT_TYPES
    return {name: is_float for scope in scopes for name, is_float in scope.items()}


def replace_variable(tokens: list[Token], at: int) -> Replacements:
    known, name = variables(tokens, at), tokens[at].text
    if name in known:
        for other, is_float in known.items():
            if other != name and is_float == known[name]:
                yield at, other


def prefixing_operands(prefix: str) -> Operator:
    """Puts the prefix before a variable that is read, or before a loaded element."""

    def prepend(tokens: list[Token], at: int) -> Replacements:
        if tokens[at].text == "load":
            last = closing(tokens, at + 1)
        elif tokens[at].text in variables(tokens, at) and tokens[at + 1].text not in ASSIGNMENTS:
            last = at
        else:
            return
        yield last, f"({prefix}{''.join(token.text for token in tokens[at : last + 1])})"

    return prepend


def change_loop(tokens: list[Token], at: int) -> Replacements:
    """Starts a loop late, ends it early, or doubles its step. None of these reads out of bounds."""
    text = tokens[at].text
    if text == "=":
        yield at, "= 1 +"
    elif text == ";" and tokens[at - 1].text == "(":
        yield at, f"{tokens[at + 1].text}++;"
    elif text in ("<", "<="):
        yield at, f"+ 1 {text}"
    elif text == "++":
        yield at, " += 2"
    elif text == "+=":
        yield at, "+= 2 *"


def indices(tokens: list[Token], at: int) -> list[str]:
    """The `size_t` variables that have been declared before a token."""
    names = (tokens[index + 1].text for index in range(at - 1) if tokens[index].text == "size_t")
    return list(dict.fromkeys(names))


def is_an_index_read(tokens: list[Token], at: int) -> bool:
    is_written = tokens[at + 1].text in {"++", *ASSIGNMENTS}
    return tokens[at].text in indices(tokens, at) and not is_written


def replace_index(tokens: list[Token], at: int) -> Replacements:
    """One that is out of scope does not compile."""
    if is_an_index_read(tokens, at):
        for other in [*indices(tokens, at), "0"]:
            yield at, other


def shift_index(tokens: list[Token], at: int) -> Replacements:
    if is_an_index_read(tokens, at):
        for change in ("+ 1", "- 1", "/ 2", "& ~7"):
            yield at, f"({tokens[at].text} {change})"


OPERATORS: dict[str, tuple[Role, Operator]] = {
    "arithmetic": (Role.ARITHMETIC, swapping(ARITHMETIC)),
    "comparison": (Role.ARITHMETIC, swapping(COMPARISONS)),
    "neighbour": (Role.ARITHMETIC, swapping(NEIGHBOURS)),
    "constant, a little": (
        Role.ARITHMETIC,
        changing_constants(lambda value: [value * 1.005, value * 0.98, value * 1.1], [1, -1]),
    ),
    "constant, a lot": (
        Role.ARITHMETIC,
        changing_constants(lambda value: [value * 2, value / 10] if value else [1.0], [8]),
    ),
    "initial value": (Role.ARITHMETIC, change_initial_value),
    "drop": (Role.ARITHMETIC, drop_statement),
    "variable": (Role.ARITHMETIC, replace_variable),
    "negate": (Role.ARITHMETIC, prefixing_operands("-")),
    "off by one": (Role.ARITHMETIC, prefixing_operands("1 + ")),
    "loop": (Role.LOOP, change_loop),
    "bound, past the end": (Role.LOOP, swapping({"<": "<=", "<=": "<"})),
    "bound, another": (Role.LOOP, replace_index),
    "bound, shifted": (Role.LOOP, shift_index),
    "index, arithmetic": (Role.INDEX, swapping({"+": "- *", "*": "+", "-": "+"})),
    "index, constant": (Role.INDEX, changing_constants(lambda value: [], [1, -1])),
    "index, another": (Role.INDEX, replace_index),
    "index, shifted": (Role.INDEX, shift_index),
}


def edits_of(source: str) -> list[Edit]:
    """Every edit that gives another text. Some will not compile, and many are no bug."""
    tokens = tokenize(source)
    by_result: dict[str, Edit] = {}
    for at, token in enumerate(tokens[:-1]):
        for name, (role, operator) in OPERATORS.items():
            if token.role is role:
                for last, text in operator(tokens, at):
                    edit = Edit(name, token.start, tokens[last].end, text)
                    by_result.setdefault(edit.apply(source), edit)
    by_result.pop(source, None)
    return list(by_result.values())
