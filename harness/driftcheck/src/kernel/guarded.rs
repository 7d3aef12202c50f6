//! Memory between two guard pages.
//!
//! A kernel that touches a guard is not ended, since under `cargo test` that would end every other
//! test too. The fault's handler notes the touch and opens the guard, and the kernel goes on.
#![allow(
    unsafe_code,
    reason = "only the system's own calls can protect memory and catch faults"
)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{mem, ptr, slice};

use driftcheck_core::symptom::Side;

use super::surrounding::USUAL_FILLER;

/// A whole number of pages on every system.
const GUARD: usize = 1 << 16;
const SIDES: [Side; 2] = [Side::Before, Side::After];
const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
const OPEN: c_int = libc::PROT_READ | libc::PROT_WRITE;
const ADVICE: &str = "the kernel crashed on tensors that are aligned to no more than it declares; \
    if it needs more, declare that where it is offered, as with `.alignment(64)`\n";

/// The guards of one region. The handler may take no lock, so these form a list that only grows.
#[derive(Default)]
struct Guards {
    addresses: [AtomicUsize; 2],
    are_touched: [AtomicBool; 2],
    next: OnceLock<&'static Guards>,
}

static FIRST_GUARDS: OnceLock<&'static Guards> = OnceLock::new();
static SPARE: Mutex<Vec<Region>> = Mutex::new(Vec::new());
static EARLIER_HANDLERS: OnceLock<[libc::sigaction; 2]> = OnceLock::new();

thread_local! {
    /// Whether a crash on this thread may be for want of alignment.
    pub static IS_MISALIGNED: Cell<bool> = const { Cell::new(false) };
}

pub struct Region {
    guards: &'static Guards,
    /// Of what lies between the guards.
    length: usize,
}

pub struct Touch {
    pub side: Side,
    pub is_a_write: bool,
}

impl Region {
    /// A region of at least `length` bytes. Mapping one is slow, so `give_back` keeps them.
    pub fn take(length: usize) -> Self {
        let spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let mut region = spare.unwrap_or_else(Self::unmapped);
        if region.length < length {
            region.map(length.next_multiple_of(GUARD));
        }
        region
    }

    pub fn give_back(self) {
        SPARE
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(self);
    }

    fn unmapped() -> Self {
        EARLIER_HANDLERS.get_or_init(|| SIGNALS.map(handle));
        let guards: &Guards = Box::leak(Box::default());
        let mut link = &FIRST_GUARDS;
        while link.set(guards).is_err() {
            link = &link.get().expect("it is set").next;
        }
        Self { guards, length: 0 }
    }

    fn guard(&self, side: usize) -> *mut u8 {
        self.guards.addresses[side].load(SeqCst) as *mut u8
    }

    fn map(&mut self, length: usize) {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping touches no other memory.
        let start = unsafe { libc::mmap(ptr::null_mut(), length + 2 * GUARD, OPEN, flags, -1, 0) };
        assert!(
            start != libc::MAP_FAILED,
            "there is no memory for {length} bytes"
        );
        let (old, old_length) = (self.guard(0), mem::replace(&mut self.length, length));
        for (side, offset) in [0, GUARD + length].into_iter().enumerate() {
            self.guards.addresses[side].store(start as usize + offset, SeqCst);
            self.close(side);
        }
        if old_length > 0 {
            // SAFETY: this region mapped it, and `&mut self` shows that nothing borrows it.
            unsafe { libc::munmap(old.cast(), old_length + 2 * GUARD) };
        }
    }

    fn close(&mut self, side: usize) {
        // SAFETY: the guard is part of this region's mapping, is open, and is never lent.
        unsafe {
            self.guard(side).write_bytes(USUAL_FILLER, GUARD);
            libc::mprotect(self.guard(side).cast(), GUARD, libc::PROT_NONE);
        }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: these bytes are mapped and open for as long as the region is borrowed.
        unsafe { slice::from_raw_parts_mut(self.guard(0).add(GUARD), self.length) }
    }

    /// The guards that have been touched since this was last asked. It closes them again.
    pub fn take_touches(&mut self) -> Vec<Touch> {
        let mut touches = Vec::new();
        for (position, side) in SIDES.into_iter().enumerate() {
            if self.guards.are_touched[position].swap(false, SeqCst) {
                // SAFETY: the handler has opened the whole guard.
                let guard = unsafe { slice::from_raw_parts(self.guard(position), GUARD) };
                let is_a_write = guard != vec![USUAL_FILLER; GUARD];
                touches.push(Touch { side, is_a_write });
                self.close(position);
            }
        }
        touches
    }
}

/// Has `on_fault` handle `signal`, and returns what did before.
fn handle(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, and `on_fault` has the signature that SA_SIGINFO asks for.
    unsafe {
        let [mut ours, mut earlier]: [libc::sigaction; 2] = mem::zeroed();
        ours.sa_sigaction = on_fault as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &ours, &mut earlier);
        earlier
    }
}

/// Returning runs the instruction again, on an open guard or under the earlier handler.
extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the system passes a valid `info`, and each of these calls may be made in a handler.
    unsafe {
        let address = (*info).si_addr() as usize;
        let mut link = &FIRST_GUARDS;
        while let Some(guards) = link.get() {
            for (start, is_touched) in guards.addresses.iter().zip(&guards.are_touched) {
                let start = start.load(SeqCst);
                if start != 0 && (start..start + GUARD).contains(&address) {
                    is_touched.store(true, SeqCst);
                    libc::mprotect(start as *mut c_void, GUARD, OPEN);
                    return;
                }
            }
            link = &guards.next;
        }
        if IS_MISALIGNED.get() {
            libc::write(libc::STDERR_FILENO, ADVICE.as_ptr().cast(), ADVICE.len());
        }
        if let Some(earlier) = EARLIER_HANDLERS.get() {
            libc::sigaction(
                signal,
                &earlier[usize::from(signal == SIGNALS[1])],
                ptr::null_mut(),
            );
        }
        // A signal that a program sent does not come again by itself.
        if (*info).si_code <= 0 {
            libc::raise(signal);
        }
    }
}
