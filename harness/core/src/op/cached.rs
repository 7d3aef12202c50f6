//! Elements that are computed a run at a time.

use std::cell::RefCell;

/// Gives `element` for any index, from its position in its run of `length`, and from what `prepare`
/// makes of that run's number. A run is prepared again only if another has been asked for
/// meanwhile.
pub fn in_runs<Run, T>(
    length: usize,
    prepare: impl Fn(usize) -> Run,
    element: impl Fn(&Run, usize) -> T,
) -> impl Fn(usize) -> T {
    let last: RefCell<Option<(usize, Run)>> = RefCell::new(None);
    move |index| {
        let number = index / length;
        let mut last = last.borrow_mut();
        last.take_if(|(known, _)| *known != number);
        let (_, run) = last.get_or_insert_with(|| (number, prepare(number)));
        element(run, index % length)
    }
}
