from catalogue import sound_kernels
from edits import edits_of
from sample import candidates

SOURCE = """/* 2 + 2 */
void kernel(const float *x, float *y, size_t n, float scale) {
    float total = 0;
    for (size_t i = 0; i < n; i++) total += expf(load(x[i + 1])) * 0.5f;
    y[0] = total;
}
"""


def changed_lines(operator):
    return {
        edit.apply(SOURCE).splitlines()[edit.line_number(SOURCE) - 1].strip()
        for edit in edits_of(SOURCE)
        if edit.operator == operator
    }


def test_arithmetic_is_swapped_but_not_in_comments_signatures_or_subscripts():
    assert {
        line.removeprefix("for (size_t i = 0; i < n; i++) ") for line in changed_lines("arithmetic")
    } == {
        "total -= expf(load(x[i + 1])) * 0.5f;",
        "total = expf(load(x[i + 1])) * 0.5f;",
        "total += expf(load(x[i + 1])) / 0.5f;",
        "total += expf(load(x[i + 1])) + 0.5f;",
    }


def test_assignments_are_dropped_but_not_declarations():
    assert changed_lines("drop") == {"for (size_t i = 0; i < n; i++) {}", "{}"}


def test_a_loop_starts_late_ends_early_or_skips():
    assert {line.split(") total")[0] for line in changed_lines("loop")} == {
        "for (size_t i = 1 + 0; i < n; i++",
        "for (size_t i = 0; i + 1 < n; i++",
        "for (size_t i = 0; i < n; i += 2",
    }


def test_a_variable_gives_way_to_another_number_in_scope():
    assert changed_lines("variable") == {
        "for (size_t i = 0; i < n; i++) scale += expf(load(x[i + 1])) * 0.5f;",
        "y[0] = scale;",
    }


def test_a_seed_fixes_the_order_and_shards_do_not_overlap():
    kernels = [kernel for kernel in sound_kernels() if kernel.op == "sum"]

    def names(seed, shard):
        return [mutant.name for mutant in candidates(kernels, seed, shard)[0]]

    assert names(1, (1, 1)) == names(1, (1, 1)) != names(2, (1, 1))
    assert sorted(names(1, (1, 2)) + names(2, (2, 2))) == sorted(names(3, (1, 1)))


def test_an_index_or_a_bound_gives_way_to_another_or_is_shifted():
    assert "for (size_t i = 0; i < n; i++) total += expf(load(x[n + 1])) * 0.5f;" in changed_lines(
        "index, another"
    )
    assert any("i < (n & ~7)" in line for line in changed_lines("bound, shifted"))
