# SPDX-License-Identifier: GPL-2.0
"""Run perf and the workloads in a scratch folder, and measure them."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


class BenchError(Exception):
    """The row could not be measured."""


class Skip(Exception):
    """The row does not apply here."""


@dataclass(frozen=True)
class Run:
    cpu: float
    wall: float
    peak_mb: float
    wakeups: int
    output: str


@dataclass(frozen=True)
class Recording:
    data: Path
    perf_map: Path


class Harness:
    def __init__(self, scratch: Path, scale: float) -> None:
        self.ours = os.environ["PERF"]
        self.stock = os.environ["STOCK_PERF"]
        self.stock_612 = (self.stock if os.environ["BASE"] == "6.12"
                          else os.environ.get("STOCK_612_PERF"))
        self.scale = scale
        self.row_dir = scratch / "row"
        self.row_dir.mkdir()
        self.perf_maps: list[Path] = []
        self.recordings = 0
        config = scratch / "perfconfig"
        config.write_text(f"[buildid]\n\tdir = {self.row_dir}/buildid\n", encoding="utf-8")
        self.env = {**os.environ, "PERF_CONFIG": str(config), "DEBUGINFOD_URLS": "", "LC_ALL": "C"}
        self.rusage = self.compile("rusage", scratch)
        self.workload = self.compile("workload", scratch)

    @staticmethod
    def compile(name: str, folder: Path) -> Path:
        command = [os.environ.get("CC", "cc"), "-O2", "-o", str(folder / name), f"{HERE}/{name}.c"]
        if subprocess.run(command, check=False).returncode:
            raise BenchError(f"cannot compile {name}.c")
        return folder / name

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def clear(self) -> None:
        """Remove the recordings, the build-id cache and the perf maps, which can be large."""
        while self.perf_maps:
            self.perf_maps.pop().unlink(missing_ok=True)
        shutil.rmtree(self.row_dir)
        self.row_dir.mkdir()

    def run(self, *command: object) -> Run:
        usage, output = self.row_dir / "usage", self.row_dir / "output"
        words = [str(word) for word in command]
        start = time.monotonic()
        # A file, so that nothing else has to run to drain a pipe.
        with output.open("wb") as stdout:
            done = subprocess.run([self.rusage, usage, *words], env=self.env, check=False,
                                  stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE)
        wall = time.monotonic() - start
        text = output.read_text(encoding="utf-8", errors="replace")
        if str(self.workload) in words:
            self.perf_maps += [Path(f"/tmp/perf-{pid}.map")
                               for pid in reversed(text.split()) if pid.isdigit()]
        if done.returncode:
            raise BenchError(f"{' '.join(words)} failed: {done.stderr.decode(errors='replace')}")
        cpu, peak_kb, wakeups = usage.read_text(encoding="utf-8").split()
        return Run(float(cpu), wall, int(peak_kb) / 1024, int(wakeups), text)

    def record(self, perf: str, data: Path, *args: object) -> Run:
        # perf would spend time on keeping the old file.
        data.unlink(missing_ok=True)
        return self.run(perf, "record", "-e", "cpu-clock:u", "--no-bpf-event", "-o", data, *args)

    def record_workload(self, options: list[object], *args: object) -> Recording:
        self.recordings += 1
        data = self.row_dir / f"{self.recordings}.data"
        self.record(self.ours, data, *options, "--", self.workload, *args)
        return Recording(data, self.perf_maps[-1])

    def report(self, perf: str, data: Path, must_name: str = "bench_") -> Run:
        """A report that names nothing would be fast for the wrong reason."""
        run = self.run(perf, "report", "-i", data, "--stdio")
        if must_name not in run.output:
            raise BenchError(f"{perf} report shows no '{must_name}'")
        return run

    def report_alone(self, recording: Recording) -> Run:
        """With the file in /tmp out of the way, names can only come from the recording."""
        aside = recording.perf_map.with_suffix(".aside")
        recording.perf_map.rename(aside)
        try:
            return self.report(self.ours, recording.data)
        finally:
            aside.rename(recording.perf_map)

    def count_events(self, data: Path, kind: str) -> int:
        stats = self.run(self.ours, "report", "-i", data, "--stats").output
        match = re.search(rf"^ *{kind} events: *(\d+)", stats, re.MULTILINE)
        return int(match[1]) if match else 0

    @contextmanager
    def running(self, *command: object) -> Iterator[int]:
        """Yield the pid of a program, once it has printed a line."""
        with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
            try:
                if not process.stdout or not process.stdout.readline():
                    raise BenchError(f"{command[0]} did not start")
                self.perf_maps.append(Path(f"/tmp/perf-{process.pid}.map"))
                yield process.pid
            finally:
                process.kill()
