# SPDX-License-Identifier: GPL-2.0
import sys
import time
from pathlib import Path


def hot() -> int:
    x = 1
    for i in range(100000):
        x = (x + i) & 0xFFFF
    return x


hot()
print("ready", flush=True)
sys.stdin.read(1)

Path("/proc/self/comm").write_text("begin")
end = time.process_time() + 0.3
while time.process_time() < end:
    hot()
Path("/proc/self/comm").write_text("end")
