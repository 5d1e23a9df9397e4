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


def caller_of_stub(chain: list[Frame]) -> str | None:
    """The method that must come next, if the sample is in code that only one calls."""
    if chain[0].symbol.startswith("Java_Tree_t_"):
        return "t_jniN_native"
    # The JDK's own methods use these tables too.
    if re.match("[iv]table ", chain[0].symbol) and chain[1:] and OURS.match(chain[1].symbol):
        return "t_megaN"
    return None


def judge(chain: list[Frame]) -> str:
    """One of "whole", "cut", "anonymous", "wrong line" and "wrong caller"."""
    first = caller_of_stub(chain)
    # The methods that have yet to come, and how many of them may be in frames with no name.
    due = [first, *callers_of(first)] if first else None
    hidden = 0
    is_in_stub = bool(re.search("StubRoutines|subtype_check", chain[0].symbol))
    for frame in chain:
        # A virtual thread gets its frames back a few at a time. The stub stands for the rest.
        if due and len(due) > hidden and re.search("continuation ?stubs", frame.symbol):
            return "cut"
        if frame.is_anonymous:
            # Compiled code can have any number of methods inlined.
            hidden += 1 if frame.symbol == "Interpreter" else len(LINES)
        if not (found := OURS.match(frame.symbol)):
            continue
        method = found[1]
        if due is not None and method not in due[:hidden + 1]:
            return "wrong caller"
        if due is None and is_in_stub and not hidden and not method.startswith("t_"):
            return "wrong caller"
        # A prologue, a stub at the end of a method, and a native method have no line.
        number = frame.line.partition("Tree.java:")[2]
        if number not in ("", "0", str(LINES.get(method))) and "megaN_" not in method:
            return "wrong line"
        due, hidden = callers_of(method), 0
    if not reaches_entry(chain):
        return "cut"
    if due and len(due) > hidden:
        return "wrong caller"
    return "anonymous" if any(frame.is_anonymous for frame in chain) else "whole"
