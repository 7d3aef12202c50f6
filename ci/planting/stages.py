"""Composes a kernel from stages, each of which reads one array and writes another.

Values stay within a few units of zero, so that only the planted line meets subnormals, NaNs or
conversions out of range.
"""

from collections.abc import Callable
from random import Random

from spellings import Spelling

# Stands for the planted expression.
HOLE = "<planted>"
SIGNATURE = "void kernel(const float *x, const float *w, const float *gaps, float *y, int n)"
EACH = "for (int i = 0; i < n; i++)"

Lines = list[str]
Stage = Callable[[str, str], Lines]


def block(head: str, body: Lines) -> Lines:
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in body), "}"]


def each_element(source: str, target: str, steps: Lines, operand: str = "w") -> Lines:
    return block(EACH, [f"float v = {source}[i], u = {operand}[i];", *steps, f"{target}[i] = v;"])


def each_vector(source: str, target: str, steps: Lines, operand: str = "w") -> Lines:
    loads = f"vec v = VLOAD({source} + i), u = VLOAD({operand} + i);"
    return block("for (int i = 0; i < n; i += 4)", [loads, *steps, f"VSTORE({target} + i, v);"])


class Composer:
    def __init__(self, random: Random, spelling: Spelling, operand: str) -> None:
        self.random = random
        self.spelling = spelling
        self.operand = operand
        self.helpers: list[Lines] = []

    def kernel(self) -> Lines:
        plain: list[Stage] = [
            self.chain,
            self.chain,
            self.vector_chain,
            self.normalise,
            self.matrix_product,
            self.running_sum,
            self.convolve,
            self.softmax,
        ]
        stages = self.random.choices(plain, k=self.random.randint(1, 3))
        stages.insert(self.random.randint(0, len(stages)), self.planted)
        buffers = [f"t{index}" for index in range(len(stages) - 1)]
        body = [f"float {', '.join(f'{name}[64]' for name in buffers)};"]
        for stage, source, target in zip(stages, ["x", *buffers], [*buffers, "y"], strict=True):
            body += stage(source, target)
        return [line for helper in self.helpers for line in [*helper, ""]] + block(SIGNATURE, body)

    def number(self, low: float = 0.3, high: float = 0.9) -> str:
        return f"{self.random.uniform(low, high):.4f}f"

    def call_to(self, body: Lines) -> Lines:
        name = f"step{len(self.helpers)}"
        linkage = self.random.choice(["static", "static inline", "__attribute__((noinline))"])
        self.helpers.append(
            block(f"{linkage} float {name}(float v, float u)", [*body, "return v;"])
        )
        return [f"v = {name}(v, u);"]

    def step(self) -> Lines:
        a, b, c = self.number(), self.number(), self.number()
        lines = self.random.choice(
            [
                [f"v = v * {a} + {b};"],
                [f"v = (v - u) * {a};"],
                [f"v = v * u * 0.5f + {a};"],
                [f"v = 3.0f * v / ({a} + fabsf(v));"],
                [f"v = sqrtf(v * v + {a}) - u * {b};"],
                [f"if (v < 0.0f) v = v * {a};"],
                [f"if (u > {a}) v = v * {b} - u;", f"else v = v + {c};"],
                [f"v = v > 3.0f ? 3.0f - u * {a} : v;"],
                [f"v = (float)((double)v * {a[:-1]} + u);"],
                ["v = v * 0.25f;", f"v = (({a} * v - {b}) * v + {c}) * v * 2.0f + u;"],
                [f"for (int k = 0; k < 3; k++) v = v * {a} + u * 0.25f;"],
            ]
        )
        return self.call_to(lines) if self.random.random() < 0.2 else lines

    def steps(self, least: int, most: int) -> Lines:
        return [line for _ in range(self.random.randint(least, most)) for line in self.step()]

    def vector_steps(self, least: int, most: int) -> Lines:
        steps = [
            f"v = VADD(VMUL(v, VSET({self.number()})), u);",
            f"v = VMUL(VSUB(v, u), VSET({self.number()}));",
            f"v = VADD(VMUL(VMUL(v, u), VSET(0.5f)), VSET({self.number()}));",
            f"v = VMIN(v, VADD(u, VSET({self.number(2, 3)})));",
        ]
        return self.random.sample(steps, self.random.randint(least, most))

    def chain(self, source: str, target: str) -> Lines:
        return each_element(source, target, self.steps(1, 4))

    def vector_chain(self, source: str, target: str) -> Lines:
        return each_vector(source, target, self.vector_steps(1, 3))

    def normalise(self, source: str, target: str) -> Lines:
        deviation = f"({source}[i] - mean)"
        body = [
            "float mean = 0.0f, variance = 0.0f;",
            f"{EACH} mean += {source}[i];",
            "mean /= (float)n;",
            f"{EACH} variance += {deviation} * {deviation};",
            "float scale = 1.0f / sqrtf(variance / (float)n + 1e-5f);",
            f"{EACH} {target}[i] = {deviation} * scale;",
        ]
        return block("", body)

    def softmax(self, source: str, target: str) -> Lines:
        # A rational function stands in for expf, which differs between architectures.
        weigh = [
            f"float d = top - {source}[i];",
            f"{target}[i] = 1.0f / (1.0f + d * (1.0f + d * {self.number()}));",
            f"total += {target}[i];",
        ]
        body = [
            f"float top = {source}[0], total = 0.0f;",
            f"{EACH} if ({source}[i] > top) top = {source}[i];",
            *block(EACH, weigh),
            f"{EACH} {target}[i] = {target}[i] / total * (float)n;",
        ]
        return block("", body)

    def matrix_product(self, source: str, target: str, total: str = "sum + p * q") -> Lines:
        term = [f"float p = {source}[i / 4 * 4 + k], q = w[k * 4 + i % 4];", f"sum = {total};"]
        inner = block("for (int k = 0; k < 4; k++)", term)
        return block(EACH, ["float sum = 0.0f;", *inner, f"{target}[i] = sum * 0.4f;"])

    def running_sum(self, source: str, target: str, total: str = "sum + p * q") -> Lines:
        term = [
            f"float p = {source}[i], q = w[i];",
            f"sum = {total};",
            f"{target}[i] = p * {self.number()} + sum / (float)(i + 4);",
        ]
        return block("", ["float sum = 0.0f;", *block(EACH, term)])

    def convolve(self, source: str, target: str, total: str = "sum + p * q") -> Lines:
        term = [f"float p = {source}[i + k], q = w[k];", f"sum = {total};"]
        inner = block(f"for (int k = 0; k < {self.random.randint(3, 5)} && i + k < n; k++)", term)
        return block(EACH, [f"float sum = {self.number()};", *inner, f"{target}[i] = sum * 0.4f;"])

    def reduce(self, source: str, target: str, total: str) -> Lines:
        body = [
            "float sum = 0.0f;",
            *block(EACH, [f"float p = {source}[i], q = w[i];", f"sum = {total};"]),
            f"{EACH} {target}[i] = {source}[i] * {self.number()} - sum * 0.125f;",
        ]
        return block("", body)

    def planted(self, source: str, target: str) -> Lines:
        if self.spelling.shape == "accumulate":
            hosts: list[Callable[[str, str, str], Lines]] = [
                self.matrix_product,
                self.running_sum,
                self.convolve,
                self.reduce,
            ]
            return self.random.choice(hosts)(source, target, HOLE)
        if self.spelling.shape == "vector":
            return self.planted_in_vectors(source, target)
        return self.planted_in_scalars(source, target)

    def planted_in_scalars(self, source: str, target: str) -> Lines:
        lines = [self.spelling.before, f"v = {HOLE};", self.spelling.after]
        lines = [line for line in lines if line]
        if self.random.random() < 0.35:
            lines = self.call_to(lines)
        if self.random.random() < 0.25:
            lines = block(self.random.choice(["if (i % 3 != 0)", "if (w[i] > -0.5f)"]), lines)
        if self.operand == "w":
            lines = [*self.steps(0, 2), *lines, *self.steps(0, 2)]
        return each_element(source, target, lines, self.operand)

    def planted_in_vectors(self, source: str, target: str) -> Lines:
        before, after = self.spelling.before, self.spelling.after
        steps = [f"v = {HOLE};"]
        lines = []
        if before:
            lines += each_element(source, target, [before])
        elif self.operand == "w":
            steps = self.vector_steps(0, 2) + steps
        if not after:
            steps += self.vector_steps(0, 2)
        lines += each_vector(target if before else source, target, steps, self.operand)
        return lines + (each_element(target, target, [after]) if after else [])
