//! The smallest part of a list that still does what the whole does.

/// `works` holds for all of `items`, and not for none. No one item can be left out of the result,
/// and earlier items are kept rather than later ones.
pub fn smallest<T: Clone>(mut items: Vec<T>, mut works: impl FnMut(&[T]) -> bool) -> Vec<T> {
    let mut size = items.len();
    while size > 1 {
        size = size.div_ceil(2);
        let mut end = items.len();
        while end > 0 {
            let start = end.saturating_sub(size);
            let rest = [&items[..start], &items[end..]].concat();
            if !rest.is_empty() && works(&rest) {
                items = rest;
            }
            end = start;
        }
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_just_what_is_needed_together() {
        for needed in [&[0][..], &[12], &[3, 4], &[0, 6, 12], &[1, 2, 3, 5, 8]] {
            let works = |kept: &[i32]| needed.iter().all(|item| kept.contains(item));
            assert_eq!(smallest((0..13).collect(), works), needed);
        }
    }

    #[test]
    fn of_two_that_each_do_it_keeps_the_earlier() {
        assert_eq!(
            smallest(vec![1, 2, 3, 4], |kept| kept.contains(&2)
                || kept.contains(&4)),
            [2]
        );
    }
}
