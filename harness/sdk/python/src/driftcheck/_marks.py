"""`driftcheck locate` watches from one mark to the next."""

import signal


class Marks:
    """Raises exactly two for each call that is to be marked."""

    def __init__(self) -> None:
        self._left = 0
        self._kernel: object = None
        # The kernels that have been seen to say what to watch.
        self._narrowed: set[object] = set()
        self._is_in_block = False

    def begin(self, kernel: object, *, is_marked: bool) -> None:
        self._kernel, self._left = kernel, 2 if is_marked else 0
        if is_marked and not callable(signal.getsignal(signal.SIGUSR2)):
            # qemu 8.2 and later report only a signal that has a handler.
            signal.signal(signal.SIGUSR2, lambda *_: None)
        if is_marked and kernel not in self._narrowed:
            self._raise()

    def end(self) -> None:
        while self._left:
            self._raise()

    def __enter__(self) -> None:
        self._narrowed.add(self._kernel)
        if self._left == 2:
            self._is_in_block = True
            self._raise()

    def __exit__(self, *_: object) -> None:
        if self._is_in_block:
            self._is_in_block = False
            self._raise()

    def _raise(self) -> None:
        self._left -= 1
        signal.raise_signal(signal.SIGUSR2)


MARKS = Marks()


def watched() -> Marks:
    """`with driftcheck.watched():` has `locate` watch only that block of a kernel, or the first."""
    return MARKS
