"""Draws a kernel, its sides and its inputs from nothing but a seed and a number."""

import math
from dataclasses import dataclass
from random import Random

from sides import Side, draw_pairing, draw_side
from spellings import KINDS, Spelling, form_for
from stages import HOLE, Composer

MAX_LINES = 60


@dataclass(frozen=True)
class Kernel:
    number: int
    kind: str
    spelling: str
    sides: tuple[Side, Side]
    source: str
    # The same source, but for a planted line that gives the same bits on both sides.
    control: str
    line: int
    inputs: dict[str, list[float]]


def kind_of(number: int) -> str:
    return list(KINDS)[number % len(KINDS)]


def draw_plant(random: Random, kind: str) -> tuple[Spelling, list[tuple[Side, str]]]:
    """Gives a spelling, and each side with its form."""
    pairing = draw_pairing(random)
    while True:
        spelling = random.choice(KINDS[kind])
        # Several tries, or spellings that need a feature would seldom be drawn.
        for _ in range(8):
            first, second = (draw_side(random, family) for family in random.sample(pairing, 2))
            usual, odd = form_for(spelling.usual, first), form_for(spelling.odd, second)
            if usual and odd:
                return spelling, random.sample([(first, usual), (second, odd)], 2)


def draw_inputs(random: Random) -> dict[str, list[float]]:
    length = random.choice([16, 24, 32, 48])
    x, w, gaps = ([random.uniform(-end, end) for _ in range(length)] for end in (3, 1.5, 1.5))
    for index in random.sample(range(length), length // 4):
        gaps[index] = math.nan
    return {"x": x, "w": w, "gaps": gaps}


def draw_kernel(seed: int, number: int) -> Kernel:
    random = Random(f"{seed}/{number}")
    kind = kind_of(number)
    spelling, ((side_a, form_a), (side_b, form_b)) = draw_plant(random, kind)
    head = ['#include "portable.h"', ""]
    planted = form_a
    if form_a != form_b:
        planted = "COMBINE(sum, p, q)" if spelling.shape == "accumulate" else "COMBINE(v, u)"
        define_a, define_b = (f"#define {planted} ({form})" for form in (form_a, form_b))
        head += ["#ifdef SIDE_A", define_a, "#else", define_b, "#endif", ""]
    operand = "gaps" if kind == "minmax" else "w"
    while len(lines := head + Composer(random, spelling, operand).kernel()) > MAX_LINES:
        pass
    (line,) = (index for index, text in enumerate(lines, 1) if HOLE in text)
    template = "\n".join(lines) + "\n"
    return Kernel(
        number=number,
        kind=kind,
        spelling=spelling.name,
        sides=(side_a, side_b),
        source=template.replace(HOLE, planted),
        control=template.replace(HOLE, spelling.control),
        line=line,
        inputs=draw_inputs(random),
    )
