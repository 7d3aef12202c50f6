use itertools::Itertools;

use super::InstructionSet::{Aarch64, Armv7, X86_64};
use super::*;

fn modelled(set: InstructionSet, text: &str) -> Option<Arithmetic> {
    let (mnemonic, operands) = text.split_once(' ').unwrap();
    match set.effect(mnemonic, operands, 0x1000) {
        Effect::Arithmetic(arithmetic) => Some(arithmetic),
        _ => None,
    }
}

/// Each element of an operand, as its type, its register and its first byte.
fn elements(operand: &Operand) -> Vec<String> {
    let (place, start) = match operand.storage {
        Storage::Register(Register::Vector(number), start) => (format!("v{number}"), start),
        Storage::Register(Register::General(number), start) => (format!("r{number}"), start),
        Storage::Register(..) => return vec!["flags".to_string()],
        Storage::Memory(address) => (format!("[{:x}]", address.displacement), 0),
    };
    let element = |lane| {
        format!(
            "{}:{place}+{}",
            operand.dtype,
            start + lane * operand.dtype.size()
        )
    };
    (0..operand.lanes).map(element).collect()
}

/// What the last lane of the result is made from.
fn last_lane(set: InstructionSet, text: &str) -> String {
    let arithmetic = modelled(set, text).unwrap_or_else(|| panic!("{text} is not known"));
    let sources = Vec::from_iter(arithmetic.sources.iter().map(elements));
    let borrowed = Vec::from_iter(sources.iter().map(Vec::from_iter));
    let read = arithmetic
        .by_lane(&borrowed, arithmetic.target.lanes)
        .pop()
        .unwrap();
    format!(
        "{} = {:?} {}",
        elements(&arithmetic.target).pop().unwrap(),
        arithmetic.family,
        read.iter().join(" ")
    )
}

#[test]
fn each_lane_is_made_from_the_elements_that_the_manuals_say() {
    for (set, text, expected) in [
        (
            X86_64,
            "addss xmm0, dword ptr [rip + 0x20]",
            "f32:v0+0 = Sum f32:v0+0 f32:[1020]+0",
        ),
        (
            X86_64,
            "vfmadd231pd ymm1, ymm2, ymm3",
            "f64:v1+24 = Fused f64:v1+24 f64:v2+24 f64:v3+24",
        ),
        (
            X86_64,
            "vmulps zmm17 {k1}, zmm2, dword ptr [rax]{1to16}",
            "f32:v17+60 = Product f32:v2+60 f32:[0]+0",
        ),
        (
            X86_64,
            "vhaddps ymm0, ymm1, ymm2",
            "f32:v0+28 = Sum f32:v2+24 f32:v2+28",
        ),
        (
            X86_64,
            "vsqrtss xmm0, xmm1, xmm2",
            "f32:v0+0 = Root f32:v2+0",
        ),
        (
            X86_64,
            "cvttss2si rax, xmm3",
            "i64:r0+0 = ToInteger f32:v3+0",
        ),
        (
            X86_64,
            "vcvtps2ph xmm0, ymm1, 4",
            "f16:v0+14 = ToFloat f32:v1+28",
        ),
        (
            X86_64,
            "vucomiss xmm0, xmm1",
            "flags = Compare f32:v0+0 f32:v1+0",
        ),
        (
            X86_64,
            "pmaddubsw xmm0, xmm1",
            "i16:v0+14 = Integer u8:v0+14 u8:v0+15 i8:v1+14 i8:v1+15",
        ),
        (
            X86_64,
            "lea eax, [rdx + rcx*2 - 8]",
            "i32:r0+0 = Integer i32:r2+0 i32:r1+0",
        ),
        (
            Aarch64,
            "fmadd s0, s1, s2, s3",
            "f32:v0+0 = Fused f32:v1+0 f32:v2+0 f32:v3+0",
        ),
        (
            Aarch64,
            "fmla v0.4s, v1.4s, v2.s[1]",
            "f32:v0+12 = Fused f32:v0+12 f32:v1+12 f32:v2+4",
        ),
        (
            Aarch64,
            "faddp v0.4s, v1.4s, v2.4s",
            "f32:v0+12 = Sum f32:v2+8 f32:v2+12",
        ),
        (
            Aarch64,
            "faddp s0, v1.2s",
            "f32:v0+0 = Sum f32:v1+0 f32:v1+4",
        ),
        (
            Aarch64,
            "fcvtn2 v0.8h, v1.4s",
            "f16:v0+14 = ToFloat f32:v1+12",
        ),
        (Aarch64, "fcvtzu w3, d1", "u32:r3+0 = ToInteger f64:v1+0"),
        (Aarch64, "scvtf s0, w1", "f32:v0+0 = ToFloat i32:r1+0"),
        (
            Aarch64,
            "smlal2 v0.4s, v1.8h, v2.8h",
            "i32:v0+12 = Integer i32:v0+12 i16:v1+14 i16:v2+14",
        ),
        (
            Aarch64,
            "fmul z0.d, p0/m, z0.d, z1.d",
            "f64:v0+248 = Product f64:v0+248 f64:v1+248",
        ),
        (
            Armv7,
            "vmla.f32 q8, q1, d5[1]",
            "f32:v8+12 = Sum f32:v8+12 f32:v1+12 f32:v2+12",
        ),
        (
            Armv7,
            "vdiv.f64 d7, d0, d17",
            "f64:v3+8 = Quotient f64:v0+0 f64:v8+8",
        ),
        (
            Armv7,
            "vcvt.s32.f32 s15, s14",
            "i32:v3+12 = ToInteger f32:v3+8",
        ),
        (Armv7, "vcvtt.f16.f32 s1, s2", "f16:v0+6 = ToFloat f32:v0+8"),
        (
            Armv7,
            "vcgt.f32 d0, d1, d2",
            "i32:v0+4 = Mask f32:v0+12 f32:v1+4",
        ),
        (Armv7, "vcmpe.f32 s0, #0", "flags = Compare f32:v0+0"),
        (
            Armv7,
            "adds ip, r1",
            "i32:r12+0 = Integer i32:r12+0 i32:r1+0",
        ),
    ] {
        assert_eq!(last_lane(set, text), expected, "{text}");
    }
}

#[test]
fn moves_are_not_arithmetic() {
    for (set, text) in [
        (X86_64, "movaps xmm0, xmm1"),
        (X86_64, "shufps xmm0, xmm1, 0x4e"),
        (X86_64, "psrldq xmm0, 8"),
        (X86_64, "vpbroadcastd ymm0, xmm1"),
        (Aarch64, "fcsel s0, s1, s2, mi"),
        (Aarch64, "fneg s0, s1"),
        (Aarch64, "str s0, [x1, x2, lsl #2]"),
        (Armv7, "vmov.f32 s0, s1"),
        (Armv7, "vldr s0, [r1, #4]"),
    ] {
        assert!(modelled(set, text).is_none(), "{text}");
    }
}

#[test]
fn a_condition_is_told_from_a_name_that_ends_like_one() {
    assert!(
        modelled(Armv7, "vaddgt.f32 s0, s1, s2")
            .unwrap()
            .is_conditional
    );
    assert!(
        !modelled(Armv7, "vmls.f32 s0, s1, s2")
            .unwrap()
            .is_conditional
    );
}

#[test]
fn machine_code_is_decoded_in_each_instruction_set() {
    assert_eq!(
        X86_64.decode(&[0xf3, 0x0f, 0x58, 0xc1], 0, false).text,
        "addss xmm0, xmm1"
    );
    assert_eq!(
        Aarch64
            .decode(&0x1f01_0800_u32.to_le_bytes(), 0, false)
            .text,
        "fmadd s0, s0, s1, s2"
    );
    assert_eq!(
        Armv7.decode(&[0x30, 0xee, 0x20, 0x0a], 0, true).text,
        "vadd.f32 s0, s0, s1"
    );
    assert!(matches!(
        Aarch64.decode(&[0xff; 4], 0, false).effect,
        Effect::Other
    ));
}
