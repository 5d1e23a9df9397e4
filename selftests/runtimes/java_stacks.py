# SPDX-License-Identifier: GPL-2.0
"""Read the call chains of a JVM from perf script, and judge those of programs/Tree.java."""

from __future__ import annotations

import re
from dataclasses import dataclass

from cases import PROGRAMS

SCRIPT_OPTIONS = ("--max-stack", "2000", "-F", "comm,ip,sym,dso")
FRAME = re.compile(r"\t *([0-9a-f]+) (.*?)(?: \(([/\[].*|inlined)\))?")
OURS = re.compile(r"Tree(?:\$\w)?\.(t|t_\w+|run)\(")
THREAD_ENTRY = re.compile(r"start_thread|clone3?$|thread_native_entry|java_start")
# Code that only one method of the tree calls. The JDK's own methods use such tables too.
CALLERS = {
    r"[iv]table ": "t_megaN",
    r"Java_Tree_t_": "t_jniN_native",
}
LINES = {name: number for number, line in
         enumerate((PROGRAMS / "Tree.java").read_text().splitlines(), 1)
         for name in re.findall(r"\b(t|t_\w+|run)\([\w ,]*\)(?: throws \w+)? \{", line)}


@dataclass
class Frame:
    address: int
    symbol: str
    dso: str
    line: str = ""

    @property
    def is_jit(self) -> bool:
        return self.dso.startswith("/tmp/perf-")

    @property
    def is_anonymous(self) -> bool:
        return self.is_jit and self.symbol in ("[unknown]", "Interpreter")


def read_chains(script: str) -> list[tuple[str, list[Frame]]]:
    """Each thread's name with its chain, which begins with the sampled frame."""
    chains: list[tuple[str, list[Frame]]] = []
    for line in script.splitlines():
        if found := FRAME.fullmatch(line):
            chains[-1][1].append(Frame(int(found[1], 16), found[2], found[3] or "inlined"))
        elif line.startswith("  ") and chains and chains[-1][1]:
            chains[-1][1][-1].line = line.split()[0]
        elif line:
            chains.append((line.strip(), []))
    return chains


def reaches_entry(chain: list[Frame]) -> bool:
    return any(THREAD_ENTRY.search(frame.symbol) for frame in chain[-3:])


def callers_of(method: str) -> list[str]:
    """Its caller in the tree, that one's caller, and so on."""
    if method == "run":
        return []
    caller = "run" if method == "t" else method.rpartition("_")[0]
    return [caller, *callers_of(caller)]


def may_call(method: str, stub: Frame) -> bool:
    if re.search("StubRoutines|subtype_check", stub.symbol):
        return method.startswith("t_")
    return all(method == caller for pattern, caller in CALLERS.items()
               if re.match(pattern, stub.symbol))


def judge(chain: list[Frame]) -> str:
    """One of "whole", "cut", "anonymous", "wrong line" and "wrong caller"."""
    due: list[str] | None = None
    # A frame with no name can stand for several methods, as it can have some inlined.
    may_skip = False
    for place, frame in enumerate(chain):
        # A virtual thread gets its frames back a few at a time. This stands for the rest.
        if due and "continuation stubs" in frame.symbol and not may_skip:
            return "cut"
        may_skip = may_skip or frame.is_anonymous
        if not (found := OURS.match(frame.symbol)):
            continue
        method = found[1]
        if due is not None and method not in (due if may_skip else due[:1]):
            return "wrong caller"
        if place == 1 and not may_call(method, chain[0]):
            return "wrong caller"
        # A prologue, a stub at the end of a method, and a native method have no line.
        number = frame.line.partition("Tree.java:")[2]
        if number not in ("", "0", str(LINES.get(method))) and "megaN_" not in method:
            return "wrong line"
        due, may_skip = callers_of(method), False
    if not reaches_entry(chain):
        return "cut"
    if due and not may_skip:
        return "wrong caller"
    return "anonymous" if any(frame.is_anonymous for frame in chain) else "whole"
