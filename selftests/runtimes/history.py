# SPDX-License-Identifier: GPL-2.0
"""What was at each address and when, by a runtime's own log. No perf map is read here."""

from __future__ import annotations

import struct
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

BUCKET = 256
FOREVER = 1 << 64
JIT_CODE_LOAD = 0


@dataclass
class Code:
    start: int
    size: int
    name: str
    loaded: int
    unloaded: int = FOREVER


class History:
    def __init__(self, codes: list[Code]) -> None:
        self.buckets: dict[int, list[Code]] = defaultdict(list)
        for code in sorted(codes, key=lambda code: code.loaded):
            for bucket in range(code.start // BUCKET, (code.start + code.size) // BUCKET + 1):
                self.buckets[bucket].append(code)

    def name(self, address: int, time: int) -> str | None:
        """A runtime can log code just after it first runs, so a free address takes the next."""
        codes = [code for code in self.buckets.get(address // BUCKET, [])
                 if 0 <= address - code.start < code.size]
        earlier = [code for code in codes if code.loaded <= time]
        if earlier and time < earlier[-1].unloaded:
            return earlier[-1].name
        return codes[len(earlier)].name if len(earlier) < len(codes) else None


def read_jitdump(work: Path) -> History:
    data = next(work.rglob("jit-*.dump*")).read_bytes()
    codes = []
    offset = struct.unpack_from("I", data, 8)[0]
    while offset + 56 < len(data):
        kind, size, time, _, _, start, code_size = struct.unpack_from("IIQQQQQ", data, offset)
        if kind == JIT_CODE_LOAD:
            name = data[offset + 56:offset + size].partition(b"\0")[0]
            codes.append(Code(start, code_size, name.decode(errors="replace").strip(), time))
        offset += max(size, 16)
    return History(codes)


def read_jvmti_log(work: Path) -> History:
    codes = []
    latest: dict[int, Code] = {}
    for line in (work / "loads").read_text().splitlines():
        time, address, size, name = line.split(" ", 3)
        start = int(address, 16)
        if int(size):
            latest[start] = Code(start, int(size), name, int(time))
            codes.append(latest[start])
        elif start in latest:
            latest.pop(start).unloaded = int(time)
    return History(codes)
