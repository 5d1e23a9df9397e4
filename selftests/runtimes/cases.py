# SPDX-License-Identifier: GPL-2.0
"""The real programs: how to get and run each, and which name is the right one."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from recording import Program, RunError, Sample

PROGRAMS = Path(__file__).resolve().parent / "programs"
TOP = PROGRAMS.parents[2]
CONDA = TOP / "build" / "runtimes"

Measure = Callable[[list[Sample]], float]
# The program, and its plain control if it has one.
Pair = tuple[Program, "Program | None"]


class Skip(Exception):
    """This machine cannot run the case."""


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    prepare: Callable[[Path], Pair]
    measure: Measure
    debian: tuple[str, ...] = ()
    moves_text: bool = False
    huge_pages: int = 0
    needs_root: bool = False
    # Its code lives for only a few polls, which a busy machine can hold up.
    races_polls: bool = False
    # What the series needs for it, beside what that topic needs.
    topic: str = "core"


def run(*argv: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RunError(f"{argv[0]} failed: {(done.stderr or done.stdout).strip()[-300:]}")
    return done.stdout


@contextlib.contextmanager
def installing(name: str) -> Iterator[Path]:
    """Lock the folder of a program, which suites that run side by side may both need."""
    CONDA.mkdir(parents=True, exist_ok=True)
    with (CONDA / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield CONDA / name


def conda(name: str, spec: str) -> Path:
    with installing(name) as prefix:
        if not (prefix / "conda-meta" / "history").exists():
            if not shutil.which("micromamba"):
                raise Skip(f"needs micromamba, to install {spec} from conda-forge")
            run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", spec)
    return prefix


def unpacked(package: str, suite: str | None = None) -> Path:
    """Unpack a Debian package that would start a service, or need a newer Debian, if installed."""
    with installing(package) as root:
        if not (root / "usr").exists():
            run(TOP / "scripts" / "apt-download", *(["-s", suite] if suite else []), root, package)
    return root


def percent(hits: list[bool]) -> float:
    return 100 * sum(hits) / max(len(hits), 1)


def named(pattern: str) -> Measure:
    """The share of samples with a frame that matches."""
    return lambda samples: percent([any(re.search(pattern, symbol) for symbol in sample.symbols)
                                    for sample in samples])


def named_json_parser(samples: list[Sample]) -> float:
    """The work is spread over many functions. At a wrong offset, other ones would lead."""
    symbols = [sample.symbols[0] for sample in samples if sample.symbols]
    if not any("Json" in symbol for symbol, _ in Counter(symbols).most_common(5)):
        return 0
    return percent([symbol != "[unknown]" for symbol in symbols])


def named_own_generation(samples: list[Sample]) -> float:
    """Of the samples in JIT code, those named for the function that was running then."""
    return percent([sample.comm in sample.symbols[0] for sample in samples
                    if sample.comm.startswith("gen") and "/perf-" in sample.dso])


def libhugetlbfs(*link: str) -> Callable[[Path], Pair]:
    def prepare(work: Path) -> Pair:
        (work / "ld").symlink_to("/usr/bin/ld.hugetlbfs")
        run("gcc", "-O1", "-fno-inline-functions", "-fno-inline-small-functions", "-B", work,
            "-Wl,--hugetlbfs-align,--no-as-needed", *link, "-o", work / "hot", PROGRAMS / "hot.c")
        argv = [str(work / "hot")]
        env = {"HUGETLB_ELFMAP": "R", "HUGETLB_PATH": str(work / "huge")}
        return Program(argv, env), Program(argv)
    return prepare


def node(work: str, *options: str) -> Program:
    # As an argument, the source is there even when /tmp is not.
    return Program(["node", *options, "-e", (PROGRAMS / "hot.js").read_text()], {"WORK": work})


def node_moved(_: Path) -> Pair:
    done = subprocess.run(["node", "--use-largepages=on", "-e", ""], capture_output=True,
                          text=True, check=False)
    if done.stderr:
        raise Skip(f"this node cannot move its text: {done.stderr.strip()}")
    return node("json", "--use-largepages=on"), node("json")


def node_jit(_: Path) -> Pair:
    program = node("loop", "--perf-basic-prof")
    return program, program


def node_reuse(_: Path) -> Pair:
    options = ("--perf-basic-prof", "--expose-gc", "--no-compilation-cache")
    return node("reuse", *options), node("keep", *options)


def node_container(_: Path) -> Pair:
    plain = node("loop", "--perf-basic-prof")
    enter = ["unshare", "-pmf", "--mount-proc", "sh", "-c",
             'mount -t tmpfs none /tmp && exec setpriv --bounding-set=-sys_admin "$@"', "sh"]
    return Program([*enter, *plain.argv], plain.env), plain


def php(*settings: str, **env: str) -> Program:
    options = [f"-dopcache.{setting}" for setting in ("enable_cli=1", *settings)]
    return Program(["php8.2", "-n", "-dzend_extension=opcache", *options,
                    "-dopcache.file_update_protection=0", str(PROGRAMS / "hot.php")], env)


def php_moved(_: Path) -> Pair:
    symbols = run("nm", "-DS", shutil.which("php8.2") or "php8.2")
    found = re.search(r"(\w+) (\w+) T execute_ex\b", symbols)
    if not found:
        raise RunError("php does not export execute_ex")
    start, size = int(found[1], 16), int(found[2], 16)
    return php("huge_code_pages=1", MUST_MOVE=f"{start} {start + size}"), php()


def php_workers(buffer_size: str) -> Callable[[Path], Pair]:
    settings = ("jit=tracing", f"jit_buffer_size={buffer_size}", "jit_debug=16",
                "memory_consumption=16", "interned_strings_buffer=4")
    return lambda _: (php(*settings, WORKERS="2"), php(*settings))


def java(*options: str) -> Callable[[Path], Pair]:
    def prepare(work: Path) -> Pair:
        run("javac", "-J-XX:TieredStopAtLevel=1", "-d", work, PROGRAMS / "Hot.java")
        argv = ["java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-Xbatch",
                "-XX:CompileCommand=dontinline,Hot::hot", "-XX:+UseSerialGC", "-Xmx16m",
                "-XX:ReservedCodeCacheSize=16m", "-cp", str(work)]
        return Program([*argv, *options, "Hot"]), Program([*argv, "Hot"])
    return prepare


def erlang(work: Path) -> Pair:
    run("erlc", "-o", work, PROGRAMS / "hot.erl")
    program = Program(["erl", "+JPperf", "map", "+S", "1", "+sbwt", "none", "+sbwtdio", "none",
                       "-noshell", "-pa", str(work), "-s", "hot", "main"])
    return program, program


def dotnet_runtime(major: int = 10) -> Path:
    prefix = conda("dotnet" if major == 10 else f"dotnet{major}", f"dotnet-sdk={major}")
    return next(prefix.glob("lib/dotnet/shared/Microsoft.NETCore.App/*"))


def roslyn(*libraries: str, major: int = 10) -> list[str]:
    """The command of the compiler alone: "dotnet build" wants the network."""
    runtime = dotnet_runtime(major)
    root = runtime.parents[2]
    os.environ.update(DOTNET_CLI_TELEMETRY_OPTOUT="1", DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
    return [str(root / "dotnet"), str(next(root.glob("sdk/*/Roslyn/bincore/csc.dll"))),
            *(f"-r:{runtime}/System.{name}.dll"
              for name in ("Private.CoreLib", "Runtime", *libraries))]


def dotnet(work: Path) -> Pair:
    compiler = roslyn("Console")
    run(*compiler, "-optimize", "-out:Hot.dll", PROGRAMS / "Hot.cs", cwd=work)
    framework = {"name": "Microsoft.NETCore.App", "version": dotnet_runtime().name}
    (work / "Hot.runtimeconfig.json").write_text(
        json.dumps({"runtimeOptions": {"framework": framework}}))
    argv = [compiler[0], str(work / "Hot.dll")]
    env = {"DOTNET_PerfMapEnabled": "3"}
    return Program(argv, env), Program(argv, {**env, "DOTNET_EnableWriteXorExecute": "0"})


def cpython(_: Path) -> Pair:
    python = conda("python", "python=3.13") / "bin" / "python3"
    return Program([str(python), "-X", "perf", str(PROGRAMS / "hot.py")],
                   record_options=("-F", "1000", "--call-graph", "dwarf")), None


PHP = ("php8.2-cli", "php8.2-opcache", "binutils")
NODE = ("nodejs",)
JAVA = ("openjdk-17-jdk-headless",)

HUGETLBFS = ("gcc", "libhugetlbfs-bin", "libhugetlbfs-dev")

CASES = [
    *(Case(f"libhugetlbfs{name}", f"libhugetlbfs{title}", libhugetlbfs(*link), named("^hot$"),
           HUGETLBFS, moves_text=True, huge_pages=8, topic="moved-text")
      for name, title, link in (
          ("", "", ["-Wl,-z,separate-code"]),
          ("-header", ", ELF header in the text", ["-Wl,-z,noseparate-code"]),
          ("-header-no-pie", ", the same, not PIE", ["-Wl,-z,noseparate-code", "-no-pie"]))),
    Case("node-moved", "Node, moved text", node_moved, named_json_parser, NODE, moves_text=True,
         topic="moved-text"),
    Case("php-moved", "PHP, moved text", php_moved, named("^execute_ex$"), PHP, moves_text=True,
         topic="moved-text"),
    Case("dotnet", ".NET", dotnet, named("Program::hot")),
    Case("php-workers-hugetlb", "PHP JIT, forked workers, hugetlb", php_workers("8M"),
         named(r"\$hot\b"), PHP, huge_pages=16, topic="jit-names"),
    Case("php-workers", "PHP JIT, forked workers", php_workers("7M"), named(r"\$hot\b"), PHP,
         topic="jit-names"),
    Case("node-reuse", "Node, addresses reused", node_reuse, named_own_generation, NODE,
         races_polls=True, topic="jit-names"),
    Case("node-container", "Node in a container that has exited", node_container,
         named(r":\W?hot\b"), NODE, needs_root=True, topic="jit-names"),
    Case("cpython", "CPython, DWARF call graph", cpython, named("^py::hot:"), topic="unwind"),
    Case("node", "Node", node_jit, named(r":\W?hot\b"), NODE),
    Case("java", "Java", java(), named(r"Hot\.hot\b"), JAVA),
    Case("java-large-pages", "Java, large pages", java("-XX:+UseLargePages"),
         named(r"Hot\.hot\b"), JAVA, huge_pages=32),
    Case("erlang", "Erlang", erlang, named("hot:hot/2"), ("erlang-base",)),
]
