"""The differences that can be planted.

A form is a C expression. A scalar or vector form gives the next `v` from `v` and `u`, and a form
that accumulates gives the next `sum` from `sum`, `p` and `q`.
"""

from dataclasses import dataclass
from typing import Literal

from sides import CLANG, Side

Shape = Literal["scalar", "vector", "accumulate"]
# One form for every side, or a form for each trait of a side, of which the first match counts.
Forms = str | dict[str, str]


@dataclass(frozen=True)
class Spelling:
    name: str
    usual: Forms
    odd: Forms
    shape: Shape = "scalar"
    # Scalar statements that bring `v` to where the forms differ, and back into the usual range.
    before: str = ""
    after: str = ""
    # A form with the same bits everywhere, where `usual` is not one.
    neutral: str = ""

    @property
    def control(self) -> str:
        if self.neutral:
            return self.neutral
        assert isinstance(self.usual, str), f"{self.name} needs a neutral form"
        return self.usual


def form_for(forms: Forms, side: Side) -> str | None:
    if isinstance(forms, str):
        return forms
    return next((form for trait, form in forms.items() if trait in side.traits), None)


FUSING = [
    Spelling("fmaf", "v * 0.7f + u", "fmaf(v, 0.7f, u)"),
    Spelling("subtract_product", "1.3f - v * u", "__builtin_fmaf(-v, u, 1.3f)"),
    Spelling("wide_product", "v * u + 0.3f", "(float)((double)v * u + 0.3f)"),
    Spelling("accumulate", "sum + p * q", "fmaf(p, q, sum)", "accumulate"),
    Spelling(
        "intrinsic",
        "VADD(VMUL(v, u), VSET(0.3f))",
        {"avx2": "_mm_fmadd_ps(v, u, VSET(0.3f))", "arm": "vfmaq_f32(VSET(0.3f), v, u)"},
        "vector",
    ),
    Spelling(
        "pragma",
        "v * u + 0.6f",
        {f"{CLANG} avx2": '({ _Pragma("clang fp contract(on)") v * u + 0.6f; })'},
    ),
]

POSITIVE = "v = fabsf(v) + 0.5f;"
ROOT_ESTIMATE = {
    "x86_64": "_mm_cvtss_f32(_mm_rsqrt_ss(_mm_set_ss(v)))",
    "arm": "vget_lane_f32(vrsqrte_f32(vdup_n_f32(v)), 0)",
}
ESTIMATES = [
    Spelling(
        "reciprocal",
        "1.0f / v",
        {
            "x86_64": "_mm_cvtss_f32(_mm_rcp_ss(_mm_set_ss(v)))",
            "arm": "vget_lane_f32(vrecpe_f32(vdup_n_f32(v)), 0)",
        },
        before=POSITIVE,
    ),
    Spelling("rsqrt", "1.0f / sqrtf(v)", ROOT_ESTIMATE, before=POSITIVE),
    Spelling(
        "rsqrt_refined",
        "1.0f / sqrtf(v)",
        {
            trait: f"({{ float e = {estimate}; e * (1.5f - 0.5f * v * e * e); }})"
            for trait, estimate in ROOT_ESTIMATE.items()
        },
        before=POSITIVE,
    ),
    Spelling(
        "rsqrt_from_bits",
        "1.0f / sqrtf(v)",
        "({ float e = FROM_BITS(0x5f3759df - (BITS(v) >> 1)); e * (1.5f - 0.5f * v * e * e); })",
        before=POSITIVE,
    ),
    Spelling(
        "vector_quotient",
        {"x86_64": "_mm_div_ps(u, v)", "aarch64": "vdivq_f32(u, v)"},
        {
            "x86_64": "VMUL(u, _mm_rcp_ps(v))",
            "arm": "({ vec e = vrecpeq_f32(v); VMUL(u, VMUL(e, vrecpsq_f32(v, e))); })",
        },
        "vector",
        before=POSITIVE,
        neutral="VMUL(u, v)",
    ),
    Spelling(
        "rsqrt_by_architecture",
        {"x86_64": "_mm_rsqrt_ps(v)"},
        {"arm": "vrsqrteq_f32(v)"},
        "vector",
        before=POSITIVE,
        neutral="VMUL(v, VSET(0.3f))",
    ),
]

TIES = "v = (float)(int)(v * 32.0f) * 0.5f;"
WIDEN = "v = v * 16.0f;"
NARROW = "v = v * 0.0625f;"
CONVERSIONS = [
    Spelling("ties_away", "rintf(v)", "roundf(v)", before=TIES, after=NARROW),
    Spelling("add_half", "(float)lrintf(v)", "floorf(v + 0.5f)", before=TIES, after=NARROW),
    Spelling("truncate", "(float)lrintf(v)", "(float)(int)v", before=WIDEN, after=NARROW),
    Spelling(
        "vector_truncate",
        {"x86_64": "_mm_cvtepi32_ps(_mm_cvtps_epi32(v))", "aarch64": "vrndnq_f32(v)"},
        {
            "x86_64": "_mm_cvtepi32_ps(_mm_cvttps_epi32(v))",
            "arm": "vcvtq_f32_s32(vcvtq_s32_f32(v))",
        },
        "vector",
        before=WIDEN,
        after=NARROW,
        neutral="VADD(v, u)",
    ),
    Spelling(
        "rounding_mode",
        "(float)((double)v * 0.7)",
        "({ volatile double wide = (double)v * 0.7; fesetround(FE_UPWARD);"
        " volatile float narrow = (float)wide; fesetround(FE_TONEAREST); narrow; })",
    ),
    Spelling(
        "wrap_i8",
        "(float)(int)(v > 127.0f ? 127.0f : v < -128.0f ? -128.0f : v)",
        "(float)(int8_t)(int)v",
        before="v = v * 300.0f;",
        after="v = v * 0.03125f;",
    ),
    Spelling(
        "saturate_by_architecture",
        {"x86_64": "(float)(int32_t)v"},
        {"arm": "(float)(int32_t)v"},
        before="v = v * 6e9f;",
        after="v = v * 0x1p-30f;",
        neutral="v * 0.125f",
    ),
    Spelling(
        "double_rounding",
        "(float)fixed",
        "(float)(double)fixed",
        # Just past a tie of f32, by less than f64 holds.
        before="int64_t fixed = (int64_t)(BITS(v) & 0x7fffff | 0x800000) << 36 | 0x800000001;",
        after="v = v * 0x1p-59f;",
    ),
]

TINY = "v = v * 0x1p-100f;"
SUBNORMAL = "v = v * 0x1p-127f;"
# Always scalar, since armv7's NEON would flush here a second time.
RESTORE = "v = v * 0x1p127f;"
FLUSHING = [
    Spelling(
        "mode_for_results",
        "v * 0x1p-27f",
        "MULTIPLY_IN_MODE(FLUSH_RESULTS, v, 0x1p-27f)",
        before=TINY,
        after=RESTORE,
    ),
    Spelling(
        "mode_for_operands",
        "v * 0x1p126f",
        "MULTIPLY_IN_MODE(FLUSH_OPERANDS, v, 0x1p126f)",
        before=SUBNORMAL,
    ),
    Spelling(
        "comparison",
        "v * u",
        "fabsf(v * u) < FLT_MIN ? 0.0f : v * u",
        before=SUBNORMAL,
        after=RESTORE,
    ),
    Spelling(
        "exponent_mask",
        "v * 0x1p-27f",
        "({ uint32_t b = BITS(v * 0x1p-27f); FROM_BITS(b & 0x7f800000 ? b : b & 0x80000000); })",
        before=TINY,
        after=RESTORE,
    ),
    Spelling(
        "neon_product",
        dict.fromkeys(["x86_64", "aarch64"], "VMUL(v, VSET(0x1p-27f))"),
        {"armv7": "VMUL(v, VSET(0x1p-27f))"},
        "vector",
        before=TINY,
        after=RESTORE,
        neutral="VSET(0x1p-127f)",
    ),
    Spelling(
        "neon_sum",
        dict.fromkeys(["x86_64", "aarch64"], "VADD(v, v)"),
        {"armv7": "VADD(v, v)"},
        "vector",
        before=SUBNORMAL,
        after="v = v * 0x1p126f;",
        neutral="v",
    ),
]

ORDER = [
    Spelling("sum", "(v + u) + 0.37f", "v + (u + 0.37f)"),
    Spelling("product", "(v * u) * 0.43f", "v * (u * 0.43f)"),
    Spelling("distribute", "(v + u) * 0.61f", "v * 0.61f + u * 0.61f"),
    Spelling("divide_last", "v * u / 2.3f", "v / 2.3f * u"),
    Spelling("horner", "(0.11f * v + 0.3f) * v + u", "0.11f * (v * v) + (0.3f * v + u)"),
    Spelling("accumulate", "(sum + p) + q", "sum + (p + q)", "accumulate"),
    Spelling(
        "vector_squares",
        "VSUB(VMUL(v, v), VMUL(u, u))",
        "VMUL(VSUB(v, u), VADD(v, u))",
        "vector",
        after="v = v * 0.25f;",
    ),
]

# Replaced at once, since architectures pass on different NaNs.
FILL = "if (v != v) v = 0.75f;"
MIN_MAX = [
    Spelling("fmaxf", "fmaxf(v, u)", "v > u ? v : u", after=FILL),
    Spelling("fminf", "fminf(u, v)", "u != u || u < v ? u : v", after=FILL),
    Spelling("swapped_comparison", "u < v ? u : v", "v < u ? v : u", after=FILL),
    Spelling(
        "clamp",
        "v + fminf(fmaxf(u, -1.0f), 1.0f)",
        "v + fmaxf(fminf(u, 1.0f), -1.0f)",
        after=FILL,
    ),
    Spelling(
        "swapped_intrinsic",
        {"x86_64": "_mm_min_ps(u, v)", "aarch64": "vminnmq_f32(u, v)"},
        "VMIN(v, u)",
        "vector",
        after=FILL,
        neutral="VADD(v, u)",
    ),
    Spelling(
        "max_by_architecture",
        {"x86_64": "VMAX(u, v)"},
        {"arm": "VMAX(u, v)"},
        "vector",
        after=FILL,
        neutral="VADD(v, u)",
    ),
]

F16 = [
    Spelling("storage", "v * u", "(float)(half)(v * u)"),
    Spelling(
        "rounded_product",
        "(float)(half)(v * u + 0.3f)",
        "(float)(half)((float)(half)(v * u) + 0.3f)",
    ),
    Spelling("masked", "(float)(half)v", "FROM_BITS(BITS(v) & 0xffffe000)"),
    Spelling("toward_zero", "(float)(half)v", {"avx2": "_cvtsh_ss(_cvtss_sh(v, 3))"}),
    Spelling(
        "overflow",
        "(float)(half)(v > 65504.0f ? 65504.0f : v)",
        "(float)(half)v",
        before="v = fabsf(v) * 1.5e5f;",
        after="v = v > 1e5f ? 3.0f : v * 0x1p-15f;",
    ),
    Spelling("accumulate", "sum + p * q", "(float)(half)(sum + p * q)", "accumulate"),
    Spelling(
        "vector_storage",
        "VADD(v, u)",
        {
            "avx2": "_mm_cvtph_ps(_mm_cvtps_ph(VADD(v, u), 0))",
            "arm": "vcvt_f32_f16(vcvt_f16_f32(VADD(v, u)))",
        },
        "vector",
    ),
]

KINDS = {
    "fusing": FUSING,
    "estimates": ESTIMATES,
    "conversions": CONVERSIONS,
    "flushing": FLUSHING,
    "order": ORDER,
    "minmax": MIN_MAX,
    "f16": F16,
}
