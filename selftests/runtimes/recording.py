# SPDX-License-Identifier: GPL-2.0
"""Record one program, launched or attached, and read back its samples.

A program warms up, prints "ready" and waits for a byte on stdin. It then names
itself "begin", does its work and names itself "end". Only samples between the
two count, so that starting and exiting do not blur the figures.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

TIMEOUT = 1200
TRY_AGAIN = 75
MAX_TRIES = 40
MIN_SAMPLES = 50

HEADER = re.compile(r"\s*(?P<comm>.*?)\s+(?P<pid>\d+)\s+\d+\.\d+: ?(?P<rest>.*)")
FRAME = re.compile(r"\s*(?:(?P<doubt>\S+) +)??[0-9a-f]+ (?P<symbol>.*?) "
                   r"\((?P<dso>[/\[].*|inlined)\)")


class RunError(Exception):
    """The program or perf did not do its part."""


class TryAgain(RunError):
    """The program does not like its address space layout."""


@dataclass
class Program:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    record_options: tuple[str, ...] = ("-F", "4000")


@dataclass
class Sample:
    comm: str
    symbols: list[str] = field(default_factory=list)
    dso: str = ""
    is_between_polls: bool = False


@contextlib.contextmanager
def running(argv: list[str], env: dict[str, str], work: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Run in a process group of its own, which does not outlive the block or the timeout."""
    with (work / "stderr").open("ab") as log, subprocess.Popen(
        argv, env={**os.environ, **env}, cwd=work, bufsize=0, start_new_session=True,
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
    ) as process:
        def kill() -> None:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(TIMEOUT, kill)
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()
            kill()


def failure(what: str, work: Path) -> RunError:
    lines = (work / "stderr").read_text(errors="replace").strip().splitlines()
    return RunError(": ".join([what, *lines[-1:]]))


def wait_until_ready(process: subprocess.Popen[bytes], work: Path) -> None:
    assert process.stdout
    if not any(line.strip() == b"ready" for line in iter(process.stdout.readline, b"")):
        if process.wait() == TRY_AGAIN:
            raise TryAgain("the program never got the layout that it needs")
        raise failure("it did not start", work)


def finish(process: subprocess.Popen[bytes], work: Path) -> None:
    process.communicate(b"\n")
    if process.returncode:
        raise failure(f"exit status {process.returncode}", work)


def family(pid: int) -> list[int]:
    pids = [pid]
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in children.read_text().split():
                pids += family(int(child))
    return pids


def record(command: list[str], program: Program, attach: bool, work: Path, pids: set[int]) -> None:
    argv = program.argv if attach else [*command, "--", *program.argv]
    with running(argv, program.env, work) as process:
        wait_until_ready(process, work)
        pids.update(family(process.pid))
        if not attach:
            finish(process, work)
            return

        # perf starts its command once it is recording, and ends when that does.
        targets = ",".join(map(str, family(process.pid)))
        with running([*command, "-p", targets, "--", "sh", "-c", "echo ready; exec cat"],
                     {}, work) as perf:
            wait_until_ready(perf, work)
            finish(process, work)
            perf.communicate()


def parse(script: str) -> list[Sample]:
    samples: list[Sample] = []
    sample = Sample("")
    measuring = False
    for line in script.splitlines():
        header = None if line.startswith("\t") else HEADER.fullmatch(line)
        if header and header["rest"].startswith("PERF_RECORD_"):
            if header["rest"].startswith("PERF_RECORD_COMM: begin:"):
                measuring = True
            elif header["rest"].startswith("PERF_RECORD_COMM: end:"):
                break
            continue
        if header:
            sample = Sample(header["comm"])
            if measuring:
                samples.append(sample)
        frame = FRAME.fullmatch(header["rest"] if header else line)
        if frame:
            sample.symbols.append(frame["symbol"])
            sample.dso = sample.dso or frame["dso"]
            sample.is_between_polls = frame["doubt"] == "reused"
    return samples


def profile(perf: list[str], program: Program, attach: bool, work: Path,
            with_doubt: bool = False) -> list[Sample]:
    """The samples, as @perf names them after the program has exited."""
    data = work / "perf.data"
    command = [*perf, "record", "-q", "--no-bpf-event", "-e", "cpu-clock:u", "-o", str(data),
               *program.record_options]
    pids: set[int] = set()
    try:
        for tries_left in reversed(range(MAX_TRIES)):
            data.unlink(missing_ok=True)
            (work / "stderr").write_text("")
            try:
                record(command, program, attach, work, pids)
                break
            except TryAgain:
                if not tries_left:
                    raise
        script = subprocess.run(
            [*perf, "script", "-i", str(data), "--show-task-events", "--no-inline",
             "-F", "comm,pid,time,ip,sym,dso" + (",doubt" if with_doubt else "")],
            capture_output=True, text=True, errors="replace", timeout=TIMEOUT, check=False)
    finally:
        for pid in pids:
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
            Path(f"/tmp/perfinfo-{pid}.map").unlink(missing_ok=True)

    if script.returncode:
        raise RunError(f"perf script failed: {script.stderr.strip()[-200:]}")
    samples = parse(script.stdout)
    if len(samples) < MIN_SAMPLES:
        raise RunError(f"only {len(samples)} samples")
    return samples
