"""The harness's side of the protocol, as far as these tests need it."""

import subprocess
import tempfile

import numpy as np


class Client:
    def __init__(self, command, env=None):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - kill() closes it.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, env=env
        )
        self.pid = self._process.pid
        self.banner = b""
        for line in self._process.stdout:
            if line == b"driftcheck 1\n":
                break
            self.banner += line
        self.greeting = self._read_header()

    def run(self, kernel_and_op, params=None, inputs=None, outputs=None, extra=()):
        """Inputs are (dtype, array); so are outputs, whose array gives the shape and storage."""
        inputs, outputs = inputs or {}, outputs or {}
        lines = [*extra, f"run {kernel_and_op}", *extra]
        lines += [f"param {key} {value}" for key, value in (params or {}).items()]
        for kind, tensors in ("input", inputs), ("output", outputs):
            for name, (dtype, array) in tensors.items():
                lines.append(" ".join([kind, name, dtype, *map(str, array.shape)]))
        data = b"".join(array.tobytes() for _, array in inputs.values())
        status = self.ask("\n".join(lines).encode() + b"\n\n" + data)
        if status != "ok":
            return status, None
        return status, {name: self._read_like(array) for name, (_, array) in outputs.items()}

    def run_in(self, kernel, *surroundings):
        """The lines of each reply to an `abs` of three f32 values that has one output element."""
        lines = [f"run {kernel} abs", "input x f32 3", "output y f32 1"]
        lines += [f"surrounding {surrounding}" for surrounding in surroundings]
        self._process.stdin.write("\n".join(lines).encode() + b"\n\n")
        self._process.stdin.write(np.float32([1, 2, 3]).tobytes())
        self._process.stdin.flush()
        replies = []
        for _ in surroundings:
            replies.append([line for line in self._read_header() if not line.startswith("file ")])
            if "ok" in replies[-1]:
                self._process.stdout.read(4)
        return replies

    def ask(self, request):
        self._process.stdin.write(request)
        self._process.stdin.flush()
        status, *lines = self._read_header()
        self.file_lines = [line for line in lines if line.startswith("file ")]
        self.breach_lines = [line for line in lines if line.startswith("breach ")]
        assert len(self.file_lines) + len(self.breach_lines) == len(lines)
        return status

    def close(self, last_input=b""):
        """Ends the input, and returns the exit status, any surplus bytes, and stderr."""
        surplus, _ = self._process.communicate(last_input, timeout=30)
        self._log.seek(0)
        return self._process.returncode, surplus, self._log.read().decode()

    def kill(self):
        with self._process, self._log:
            self._process.kill()

    def _read_header(self):
        lines = []
        while (line := self._process.stdout.readline()) not in (b"\n", b""):
            lines.append(line.decode().removesuffix("\n"))
        return lines

    def _read_like(self, array):
        data = self._process.stdout.read(array.nbytes)
        return np.frombuffer(data, array.dtype).reshape(array.shape)
