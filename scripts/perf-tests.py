#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Run cases of `perf test` on $PERF, and print a PASS, FAIL or SKIP line for each.

The new cases are those that $PERF lists and $STOCK_PERF does not. $TESTS, a regular
expression, narrows any run to the suites whose description it matches.
"""

from __future__ import annotations

import argparse
import os
import pwd
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
RELATED = r"\bmaps?(\b|_)|mmap|\bdso|build.?id|inject|jit|symbol"
TIMEOUT_SECONDS = 900
SUITE_LINE = re.compile(r"^ *(\d+)(?:[.:] ?(\d+))?: (.*?)(?: \(exclusive\))? *$", re.MULTILINE)
RESULT_LINE = re.compile(r"^ *\d+(?:\.\d+)?: (.*?) *: (Ok|Skip|FAILED!)(?: \((.*)\))?$",
                         re.MULTILINE)
# How a shell test says that it left a case out. "Skipped tests :" is perf's own summary.
SKIP_NOTE = re.compile(r"^(?:.*\[skip|skip(?!ped tests *:)).*$", re.MULTILINE | re.IGNORECASE)
LAST_WORDS = re.compile(r"^(?!test child forked|-+ start)(.+)\n-+ end\(-2\)", re.MULTILINE)


@dataclass
class Suite:
    number: int
    name: str
    cases: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Result:
    verdict: str
    name: str
    why: str = ""
    output: str = ""


class Perf:
    """A perf binary, with a home and a working folder of its own."""

    def __init__(self, path: Path, scratch: Path, user: str | None = None,
                 emulator: str = "") -> None:
        self.path = path.resolve()
        self.user = pwd.getpwnam(user) if user else None
        self.home = Path(tempfile.mkdtemp(dir=scratch))
        tests = self.path.parent / "source" / "tests"
        if self.user:
            # The build may be in a folder that is closed to that user.
            shutil.copytree(tests, self.home / "tests")
            shutil.copy(self.path.with_name("perf-archive"), self.home)
            self.path = Path(shutil.copy(self.path, self.home))
            for file in [self.home, *self.home.rglob("*")]:
                os.chown(file, self.user.pw_uid, self.user.pw_gid)
        elif tests.is_dir():
            (self.home / "tests").symlink_to(tests.resolve())
        self.command = [*shlex.split(emulator), str(self.path)]
        self.env = {**os.environ, "HOME": str(self.home), "DEBUGINFOD_URLS": "", "COLUMNS": "500",
                    "PATH": f"{self.path.parent}:/usr/bin:/usr/sbin:{os.environ['PATH']}"}
        # perf's own tests read PERF as the binary to test.
        self.env.pop("PERF", None)

    def run(self, *command: str) -> tuple[int, str]:
        # A file, since a process that a test leaves behind would hold a pipe open.
        with tempfile.TemporaryFile() as output:
            child = subprocess.Popen(
                command, cwd=self.home, env=self.env, stdin=subprocess.DEVNULL, stdout=output,
                stderr=output, start_new_session=True,
                user=self.user.pw_uid if self.user else None,
                group=self.user.pw_gid if self.user else None,
                extra_groups=[] if self.user else None)
            try:
                child.wait(TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                output.write(b"\nTimed out.\n")
            finally:
                stop(child)
            output.seek(0)
            text = output.read().decode(errors="replace")
        return child.returncode, re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)

    def suites(self) -> list[Suite]:
        status, output = self.run(*self.command, "test", "list")
        suites: list[Suite] = []
        for number, case, name in SUITE_LINE.findall(output):
            if case:
                suites[-1].cases.append(name)
            else:
                suites.append(Suite(int(number), name))
        if status or not suites:
            sys.exit(f"{self.path} test list failed:\n{output}")
        return suites

    def test(self, suite: Suite) -> list[Result]:
        """Return a result for each case. One that gave none has failed."""
        status, output = self.run(*self.command, "test", "-S", "-vv", str(suite.number))
        found = RESULT_LINE.findall(output)
        results = []
        for case in suite.cases or [suite.name]:
            name = f"{suite.name}: {case}" if suite.cases else case
            # perf cuts long descriptions, and two cases can have the same one.
            match = next((line for line in found if case.startswith(line[0])), None)
            if match is None:
                results.append(Result("FAIL", name, f"no result, exit status {status}", output))
                continue
            found.remove(match)
            verdict = {"Ok": "PASS", "Skip": "SKIP"}.get(match[1], "FAIL")
            results.append(Result(verdict, name, match[2], output))
        return results


def stop(child: subprocess.Popen[bytes]) -> None:
    """End a test that still runs, gently first so that it can put things back."""
    for sig in signal.SIGTERM, signal.SIGKILL:
        if child.poll() is None:
            os.killpg(child.pid, sig)
            try:
                child.wait(10)
            except subprocess.TimeoutExpired:
                continue


def shell_tests() -> dict[str, Path]:
    """Return the series' shell tests by description, which is on line 2."""
    folder = TOP / "tools" / "perf" / "tests" / "shell"
    return {file.read_text().split("\n")[1].lstrip("# ").removesuffix(" (exclusive)"): file
            for file in sorted(folder.glob("*.sh"))}


def wanted(name: str) -> bool:
    return bool(re.search(os.environ.get("TESTS", ""), name, re.IGNORECASE))


def new_names(ours: Perf, stock: Perf) -> list[str]:
    old = {suite.name: suite.cases for suite in stock.suites()}
    return [suite.name for suite in ours.suites() if suite.cases != old.get(suite.name)]


def judge_new(result: Result) -> Iterator[Result]:
    """A skip needs its reason, and a case that a passing test left out is a skip."""
    notes = list(dict.fromkeys(note.strip() for note in SKIP_NOTE.findall(result.output)))
    if result.verdict == "SKIP":
        why = result.why or "; ".join(notes or LAST_WORDS.findall(result.output))
        yield Result("SKIP" if why else "FAIL", result.name, why or "skipped with no reason",
                     result.output)
        return
    yield result
    if result.verdict == "PASS" and result.name in shell_tests():
        yield from (Result("SKIP", result.name, note) for note in notes)


def run_new(perf: Perf, names: list[str]) -> Iterator[Result]:
    reports = perf.home / "sanitizer"
    reports.mkdir(mode=0o777)
    # Reports go to files: a test may hide perf's stderr, or expect perf to fail.
    for tool, options in (("ASAN", "handle_abort=1"), ("UBSAN", "print_stacktrace=1"),
                          ("LSAN", "print_suppressions=0")):
        suppressions = TOP / "scripts" / f"{tool.lower()}.supp"
        if suppressions.exists():
            options += f":suppressions={suppressions}"
        perf.env[f"{tool}_OPTIONS"] = f"{options}:log_path={reports}/report"
    suites = {suite.name: suite for suite in perf.suites()}
    for name in filter(wanted, names):
        if name not in suites:
            yield Result("FAIL", name, "perf test does not list it")
            continue
        for result in perf.test(suites[name]):
            yield from judge_new(result)
        if files := sorted(reports.iterdir()):
            yield Result("FAIL", name, f"{len(files)} sanitizer reports",
                         "\n".join(files[0].read_text(errors="replace").split("\n")[:60]))
            keep = TOP / "build" / "log" / "sanitizer"
            keep.mkdir(parents=True, exist_ok=True)
            for file in files:
                shutil.move(file, keep / file.name)


def run_old(ours: Perf, stock: Perf, pattern: str) -> Iterator[Result]:
    """Stock's result matters only where ours does not pass, so it runs only there."""
    our_suites = {suite.name: suite for suite in ours.suites()}
    for suite in stock.suites():
        if not re.search(pattern, suite.name, re.IGNORECASE) or not wanted(suite.name):
            continue
        if suite.name not in our_suites:
            yield Result("FAIL", suite.name, "only stock perf lists it")
            continue
        results = ours.test(our_suites[suite.name])
        on_stock = {}
        if any(result.verdict != "PASS" for result in results):
            on_stock = {result.name: result.verdict for result in stock.test(suite)}
        for index, result in enumerate(results):
            theirs = on_stock.get(result.name, "PASS")
            if result.verdict == "PASS":
                yield result
            elif theirs == "FAIL":
                yield Result("SKIP", result.name, "it fails on stock perf")
            elif theirs == result.verdict == "SKIP":
                yield Result("SKIP", result.name, "it skips on stock perf too")
            # Some of perf's tests depend on timing.
            elif ours.test(our_suites[suite.name])[index].verdict == "PASS":
                yield Result("PASS", result.name, "at the second try")
            else:
                yield Result("FAIL", result.name,
                             f"{result.verdict}, but {theirs} on stock perf", result.output)


def run_on_stock(ours: Perf, stock: Perf) -> Iterator[Result]:
    stock.env["PERF_WORKLOAD"] = str(ours.path)
    for name, file in shell_tests().items():
        if not wanted(name):
            continue
        status, output = stock.run(str(ours.home / "tests" / "shell" / file.name))
        name += " fails on stock perf"
        if status in (0, 2):
            yield Result("FAIL", name, "it skips" if status else "it passes", output)
        elif status in (126, 127) or "No workload found" in output:
            yield Result("FAIL", name, "it could not run; does it use PERF_WORKLOAD?", output)
        else:
            yield Result("PASS", name, next(iter(re.findall(r"(?im)^.*fail.*$", output)), ""))


def run(args: argparse.Namespace, scratch: Path) -> Iterator[Result]:
    ours = Perf(Path(os.environ["PERF"]), scratch)
    stock = Perf(Path(os.environ["STOCK_PERF"]), scratch)
    if args.cases == "stock-fails":
        return run_on_stock(ours, stock)
    if args.cases in ("related", "all"):
        return run_old(ours, stock, RELATED if args.cases == "related" else "")
    names = [name for name in new_names(ours, stock) if name not in shell_tests()]
    if args.cases == "new":
        names += shell_tests()
    return run_new(Perf(args.perf or ours.path, scratch, args.user, args.emulator), names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", choices=["new", "unit", "related", "all", "stock-fails"])
    parser.add_argument("--perf", type=Path, help="run the new cases on this other build")
    parser.add_argument("--user", help="run them as this user")
    parser.add_argument("--emulator", default="", help="run them through this command")
    parser.add_argument("--label", default="", help="put this before each name")
    args = parser.parse_args()
    failed = False
    with tempfile.TemporaryDirectory(prefix="perf-tests.") as scratch:
        os.chmod(scratch, 0o755)
        for result in run(args, Path(scratch)):
            if result.verdict == "FAIL":
                failed = True
                for line in result.output.splitlines()[-60:]:
                    print(f"    {line}")
            why = f": {result.why}" if result.why else ""
            print(f"{result.verdict} {args.label}{result.name}{why}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
