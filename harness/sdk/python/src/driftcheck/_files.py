"""The files that this process has read, so that a record can notice when one of them changes."""

import os
import sys
from contextlib import suppress
from importlib.util import source_from_cache
from inspect import getattr_static
from typing import Any


class ReadFiles:
    """The modules that are imported already, and every file that Python opens to read from now on."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._new: list[str] = []
        for module in list(sys.modules.values()):
            # A plain lookup would make a lazy module load.
            self._add(getattr_static(module, "__file__", None))
        sys.addaudithook(self._on_event)

    def take_lines(self) -> list[str]:
        """A `file` line for each file that has had none yet."""
        new, self._new = self._new, []
        return [f"file {path}" for path in new]

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._add(arguments[0])

    def _add(self, name: object) -> None:
        if not isinstance(name, str | bytes | os.PathLike):
            return
        path = os.fsdecode(name)
        # An error here would be raised from the caller's own `open`.
        with suppress(OSError, ValueError):
            path = os.path.abspath(path)
            if path.endswith(".pyc"):
                path = source_from_cache(path)
        if path not in self._known:
            self._known.add(path)
            self._new.append(path)


READ_FILES = ReadFiles()
