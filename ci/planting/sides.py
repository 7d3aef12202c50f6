"""The two builds of a kernel that are compared."""

from dataclasses import dataclass
from random import Random

TRIPLES = {
    "x86_64": "x86_64-unknown-linux-gnu",
    "aarch64": "aarch64-unknown-linux-gnu",
    "armv7": "armv7-unknown-linux-gnueabihf",
}
RUNNERS = {
    "x86_64": [],
    "aarch64": ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    "armv7": ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"],
}
GCC = {"x86_64": "gcc", "aarch64": "aarch64-linux-gnu-gcc", "armv7": "arm-linux-gnueabihf-gcc"}
CLANG = "clang-19"
AVX2 = ("-mavx2", "-mfma", "-mf16c")
FEATURES: dict[str, list[tuple[str, ...]]] = {
    "x86_64": [(), ("-msse4.1",), AVX2, AVX2],
    "aarch64": [()],
    "armv7": [("-mfpu=neon-vfpv4", "-mfp16-format=ieee")],
}
# Half are native, since qemu is slow.
PAIRINGS = {
    ("gcc", "gcc"): 4,
    ("clang", "clang"): 1,
    ("gcc", "clang"): 4,
    ("x86_64", "aarch64"): 4,
    ("x86_64", "armv7"): 3,
    ("aarch64", "armv7"): 2,
}


@dataclass(frozen=True)
class Side:
    arch: str
    compiler: str
    level: int
    features: tuple[str, ...]

    @property
    def flags(self) -> list[str]:
        return [f"-O{self.level}", *self.features, "-ffp-contract=off", "-g"]

    @property
    def traits(self) -> set[str]:
        """What a spelling may ask of a side."""
        traits = {"any", self.arch}
        if self.arch != "x86_64":
            traits.add("arm")
        if self.features == AVX2:
            traits |= {"avx2", f"{self.compiler} avx2"}
        return traits

    def __str__(self) -> str:
        features = self.features[:1] if self.arch == "x86_64" else ()
        compiler = "clang" if self.compiler == CLANG else "gcc"
        return " ".join([self.arch, compiler, f"-O{self.level}", *features])


def draw_pairing(random: Random) -> list[str]:
    return list(random.choices(list(PAIRINGS), list(PAIRINGS.values()))[0])


def draw_side(random: Random, family: str) -> Side:
    """Takes an architecture, or a native compiler."""
    arch = family if family in TRIPLES else "x86_64"
    is_clang = family == "clang" or (family == "x86_64" and random.random() < 0.3)
    compiler = CLANG if is_clang else GCC[arch]
    return Side(arch, compiler, random.randrange(4), random.choice(FEATURES[arch]))
