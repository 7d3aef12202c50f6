//! Rust kernels in their surroundings. These run on every target.
#![allow(unsafe_code, reason = "safe code cannot reach outside its tensors")]

use std::sync::atomic::{AtomicU32, Ordering};

use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::number::DType;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use super::{Needs, Registry, examine};

/// The symptoms of a kernel that computes `abs` of five elements, and then does `fault`.
fn symptoms(needs: Needs, fault: fn(*const f32, *mut f32, f32)) -> Vec<String> {
    let mut registry = Registry::default();
    registry.add(
        "mine",
        "abs",
        Box::new(move |call| {
            let (x, y) = (call.input::<f32>("x")?, call.output::<f32>("y")?);
            let old = y[0];
            y.iter_mut().zip(x).for_each(|(y, x)| *y = x.abs());
            fault(x.as_ptr(), y.as_mut_ptr(), old);
            Ok(())
        }),
    );
    *registry.needs_of_last().unwrap() = needs;
    let x = Tensor::from_values(DType::F32, &[5], |index| -1.0 - index as f64);
    let draft = Draft {
        op: "abs".to_string(),
        inputs: vec![Input::given(&Spec::new("x", DType::F32, &[5]), x)],
        ..Draft::default()
    };
    let replies = examine(&mut &registry, &draft.build().unwrap(), "mine", &[]);
    replies.symptoms.iter().map(ToString::to_string).collect()
}

#[track_caller]
fn assert_shows(words: &str, fault: fn(*const f32, *mut f32, f32)) {
    let found = symptoms(Needs::default(), fault);
    assert!(found.len() == 1 && found[0].starts_with(words), "{found:?}");
}

fn read(x: *const f32, index: isize) -> f32 {
    // SAFETY: the tests stay within the guards, which open when they are touched.
    unsafe { x.offset(index).read_volatile() }
}

fn write(y: *mut f32, index: isize, value: f32) {
    // SAFETY: as for `read`.
    unsafe { y.offset(index).write_volatile(value) }
}

#[test]
fn a_sound_kernel_has_no_symptom() {
    assert_eq!(symptoms(Needs::default(), |_, _, _| ()), [""; 0]);
}

#[test]
fn touching_memory_outside_the_tensors_shows() {
    assert_shows("It writes before the start of y", |_, y, _| {
        write(y, -1, 1.0)
    });
    assert_shows("It writes past the end of y", |_, y, _| write(y, 5000, 1.0));
    assert_shows("It writes to its input x", |x, _, _| {
        write(x.cast_mut(), 0, 1.0)
    });
    assert_shows("It reads before the start of x", |x, _, _| _ = read(x, -1));
    assert_shows("It reads past the end of x, up to 32 bytes", |x, _, _| {
        _ = read(x, 10)
    });
}

#[test]
fn a_kernel_is_held_to_the_room_that_it_declares() {
    let needs = Needs {
        over_read: 8,
        ..Needs::default()
    };
    assert_eq!(symptoms(needs, |x, _, _| _ = read(x, 6)), [""; 0]);
    assert!(symptoms(needs, |x, _, _| _ = read(x, 7))[0].contains("past the end"));
    let uses_it = symptoms(needs, |x, y, _| write(y, 0, 1.0 + 0.0 * read(x, 5)));
    assert_eq!(
        uses_it,
        ["Its result depends on the bytes around its tensors."]
    );
}

#[test]
fn tensors_are_aligned_as_declared_and_no_further() {
    let shows_address: fn(*const f32, *mut f32, f32) =
        |x, y, _| write(y, 0, (x as usize % 32) as f32);
    assert_shows(
        "Its result changes when its tensors' addresses do",
        shows_address,
    );
    let needs = Needs {
        alignment: 32,
        ..Needs::default()
    };
    assert_eq!(symptoms(needs, shows_address), [""; 0]);
}

#[test]
fn what_the_output_held_and_what_came_before_show() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    assert_shows("y[0] depends on what the output held", |_, y, old| {
        write(y, 0, 1.0 + 0.0 * old)
    });
    assert_shows("It never writes y[0]", |_, y, old| write(y, 0, old));
    assert_shows("The same call gives another result", |_, y, _| {
        write(y, 0, CALLS.fetch_add(1, Ordering::SeqCst) as f32)
    });
}

#[test]
fn a_changed_rounding_mode_shows_and_is_put_back() {
    unsafe extern "C" {
        safe fn fesetround(mode: std::ffi::c_int) -> std::ffi::c_int;
    }
    // Toward zero, as x86 and Arm number it. Each refuses the other's number.
    assert_shows("It leaves the rounding mode changed", |_, _, _| {
        assert!(fesetround(0xc00) == 0 || fesetround(0xc0_0000) == 0);
    });
    assert_eq!(std::hint::black_box(1.0_f32) - 1e-10, 1.0);
}

#[test]
fn a_copy_of_the_bytes_past_an_input_is_not_taken_for_an_unwritten_output() {
    let found = symptoms(Needs::default(), |x, y, _| write(y, 0, read(x, 5)));
    assert!(found.iter().any(|said| said.contains("past the end of x")));
    assert!(found.iter().all(|said| !said.contains("y[0]")), "{found:?}");
}

#[test]
fn a_case_with_an_extra_is_declined_unless_the_kernel_asks_for_it() {
    let ones = |name, shape: &[usize]| {
        Input::given(
            &Spec::new(name, DType::F32, shape),
            Tensor::from_values(DType::F32, shape, |_| 1.0),
        )
    };
    let draft = Draft {
        op: "matmul".to_string(),
        params: vec![("activation".to_string(), "relu".into())],
        inputs: vec![ones("a", &[1, 1]), ones("b", &[1, 1]), ones("bias", &[1])],
        ..Draft::default()
    };
    let account = |asks: fn(&super::Call<'_>) -> bool| {
        let mut registry = Registry::default();
        let kernel = move |call: &mut super::Call<'_>| {
            call.output::<f32>("y")?[0] = f32::from(asks(call));
            Ok(())
        };
        registry.add("mine", "matmul", Box::new(kernel));
        examine(&mut &registry, &draft.build().unwrap(), "mine", &[]).distinct[0].account()
    };
    assert!(account(|call| call.has_input("bias")).contains("declined: the case has `activation`"));
    assert!(
        account(|call| call.list::<f32>("clamp").is_ok()).contains("declined: the case has `bias`")
    );
    assert_eq!(
        account(|call| call.has_input("bias") && call.list::<f32>("clamp").is_ok()),
        "accepted"
    );
}
