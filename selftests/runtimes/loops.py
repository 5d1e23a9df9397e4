# SPDX-License-Identifier: GPL-2.0
"""Compilers that run in a loop, as services do: with no flags, and until they are killed.

Each function prepares a folder, and returns the command to run there. That prints the seconds
of each round.
"""

from __future__ import annotations

import json
import zipfile
from pathlib import Path

from cases import PROGRAMS, dotnet_runtime, roslyn, run, unpacked


def debian_jdk() -> Path:
    return next(Path("/usr/lib/jvm").glob("java-17-openjdk-*"))


def remove_sockets(pid: int) -> None:
    """A runtime that is killed leaves them behind."""
    for pattern in (f".java_pid{pid}", f"dotnet-diagnostic-{pid}-*", f"clr-debug-pipe-{pid}-*"):
        for path in Path("/tmp").glob(pattern):
            path.unlink()


def unpack_java_base(work: Path) -> None:
    with zipfile.ZipFile(next(unpacked("openjdk-17-source").rglob("lib/src.zip"))) as source:
        source.extractall(work, [name for name in source.namelist()
                                 if name.startswith("java.base/")])


def javac_loop(work: Path, *options: str) -> list[str]:
    unpack_java_base(work)
    run(debian_jdk() / "bin/javac", "-d", work, PROGRAMS / "JavacLoop.java")
    sources = sorted(str(path.relative_to(work))
                     for path in work.glob("java.base/java/util/concurrent/**/*.java"))
    return [str(debian_jdk() / "bin/java"), *options, "JavacLoop", "-nowarn", "-d", "classes",
            "-implicit:none", "--patch-module", "java.base=java.base", *sources]


def write_csharp(work: Path, classes: int) -> None:
    (work / "input.cs").write_text("using System.Linq;\n" + "".join(
        f"public class C{i} {{ public int F(int[] a) => a.Where(x => x > {i})"
        f".Select(x => new {{ x, y = $\"{{x}}\" }}).Sum(p => p.x + p.y.Length); }}\n"
        for i in range(classes)))


def roslyn_loop(work: Path, major: int = 10) -> list[str]:
    write_csharp(work, 300)
    compiler = roslyn("Console", "Linq", major=major)
    run(*compiler, "-optimize", "-out:Loop.dll", PROGRAMS / "RoslynLoop.cs", cwd=work)
    framework = {"name": "Microsoft.NETCore.App", "version": dotnet_runtime(major).name}
    (work / "Loop.runtimeconfig.json").write_text(
        json.dumps({"runtimeOptions": {"framework": framework}}))
    return [compiler[0], "Loop.dll", *compiler[1:], "-nologo", "-target:library", "input.cs"]
