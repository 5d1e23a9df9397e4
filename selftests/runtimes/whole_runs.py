# SPDX-License-Identifier: GPL-2.0
"""Large programs that others wrote: how to get each, and run it from cold start to exit."""

from __future__ import annotations

import operator
import re
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cases import CONDA, JAVA, NODE, PHP, PROGRAMS, TOP, roslyn, run
from history import History, read_jitdump, read_jvmti_log

# It prints the pid of each process with a perf map, and runs in its own folder.
Script = str


@dataclass(frozen=True)
class WholeRun:
    name: str
    title: str
    prepare: Callable[[Path], Script]
    # With none, any name counts as right.
    read_truth: Callable[[Path], History] | None
    debian: tuple[str, ...] = ()
    is_same: Callable[[str, str], bool] = operator.eq


def unpacked(package: str, suite: str | None = None) -> Path:
    """Not installed: it would start a service, or need a newer Debian."""
    root = CONDA / package
    if not (root / "usr").exists():
        run(TOP / "scripts" / "apt-download", *(["-s", suite] if suite else []), root, package)
    return root


def javac(options: str, meanwhile: str = "") -> Callable[[Path], Script]:
    def prepare(work: Path) -> Script:
        with zipfile.ZipFile(next(unpacked("openjdk-17-source").rglob("lib/src.zip"))) as source:
            source.extractall(work, [name for name in source.namelist()
                                     if name.startswith("java.base/")])
        jdk = next(Path("/usr/lib/jvm").glob("java-17-openjdk-*"))
        run("gcc", "-shared", "-fPIC", f"-I{jdk}/include", f"-I{jdk}/include/linux", "-o",
            work / "loads.so", PROGRAMS / "loads.c")
        return f"""
            PATH={jdk}/bin:$PATH
            find java.base/java -name '*.java' >files
            javac -J-agentpath:$PWD/loads.so=loads -J-XX:+UnlockDiagnosticVMOptions \\
                -J-XX:+DumpPerfMapAtExit {options} -nowarn -d classes \\
                --patch-module java.base=java.base @files >&2 &
            echo $!
            {meanwhile}
            wait $!"""
    return prepare


def is_same_method(shown: str, true: str) -> bool:
    """The perf map adds the types, and each spells the class of a lambda in its own way."""
    # JVMTI gives all the intrinsics of MethodHandle one method id, and so one name.
    if re.fullmatch(r"java/lang/invoke/MethodHandle\.(linkTo\w+|invokeBasic)", true):
        return bool(re.search(r"MethodHandle\.(linkTo\w+|invokeBasic)\(", shown))
    return re.sub("[/.+]", ".", true) + "(" in re.sub("[/.+]", ".", shown)


def typescript(_: Path) -> Script:
    lib = next(unpacked("node-typescript").rglob("nodejs/typescript/lib"))
    return f"""
        cp {lib}/typescriptServices.js input.js
        node --perf-basic-prof --perf-prof --interpreted-frames-native-stack {lib}/tsc.js \\
            --allowJs --outDir out --target es2020 input.js >&2 &
        echo $!
        wait $!"""


def csharp(settings: str) -> Callable[[Path], Script]:
    def prepare(work: Path) -> Script:
        (work / "input.cs").write_text("using System.Linq;\n" + "".join(
            f"public class C{i} {{ public int F(int[] a) => a.Where(x => x > {i})"
            f".Select(x => new {{ x, y = $\"{{x}}\" }}).Sum(p => p.x + p.y.Length); }}\n"
            for i in range(3000)))
        compiler = " ".join(roslyn("Linq"))
        return f"""
            DOTNET_PerfMapEnabled=1 DOTNET_PerfMapStubGranularity=2 {settings} \\
                DOTNET_PerfMapJitDumpPath=$PWD {compiler} -target:library input.cs >&2 &
            wait $!"""
    return prepare


def php_fpm(work: Path) -> Script:
    parser = unpacked("php-parser") / "usr/share/php"
    shutil.copy(PROGRAMS / "parse.php", work)
    (work / "fpm.conf").write_text(
        f"[global]\npid={work}/pid\nerror_log={work}/log\n"
        f"[pool]\nlisten={work}/socket\npm=static\npm.max_children=2\n")
    # 48 asks for the perf map and the jitdump, which both have the pid from before the fork.
    return f"""
        {unpacked("php8.2-fpm")}/usr/sbin/php-fpm8.2 -n -R -D -y $PWD/fpm.conf \\
            -dinclude_path={parser} -dextension=tokenizer -dextension=ctype \\
            -dzend_extension=opcache -dopcache.file_update_protection=0 -dopcache.jit=tracing \\
            -dopcache.jit_buffer_size=63M -dopcache.jit_debug=48 &
        first=$!
        echo $first
        wait $first
        trap 'kill $(cat pid); mv /tmp/jit-$first.dump .' EXIT
        for request in 1 2 3 4 5 6; do
            SCRIPT_FILENAME=$PWD/parse.php REQUEST_METHOD=GET \\
                cgi-fcgi -bind -connect $PWD/socket </dev/null | grep -q '^parsed'
        done"""


def qemu(command: str) -> Callable[[Path], Script]:
    def prepare(_: Path) -> Script:
        return f"""
            {unpacked("qemu-user", "trixie")}/usr/bin/qemu-$(uname -m) -perfmap {command} >&2 &
            echo $!
            wait $!"""
    return prepare


def is_in_block(shown: str, true: str) -> bool:
    """The jitdump names a block for its first instruction, and the perf map each of them."""
    if shown.startswith("guest-") and true.startswith("guest-"):
        return 0 <= int(shown[6:], 16) - int(true[6:], 16) < 1024
    return shown.partition("+")[0] == true.partition("+")[0]


PERL = ("/usr/bin/perl -MPod::Text -e '%s Pod::Text->filter($INC{q(Pod/Simple/BlackBox.pm)}, "
        "q(/dev/null)) for 1..8'")
DUMP_OFTEN = "while sleep 2 && jcmd $! Compiler.perfmap >&2; do :; done"

WHOLE_RUNS = [
    WholeRun("javac", "javac, one map at exit", javac(""), read_jvmti_log, ("gcc", *JAVA),
             is_same_method),
    WholeRun("javac-snapshots", "javac, small code cache, `jcmd` every 2 s",
             javac("-J-XX:ReservedCodeCacheSize=12m", DUMP_OFTEN), read_jvmti_log,
             ("gcc", *JAVA), is_same_method),
    WholeRun("tsc", "TypeScript compiler", typescript, read_jitdump, NODE),
    WholeRun("roslyn", "Roslyn", csharp(""), read_jitdump),
    WholeRun("roslyn-jit", "Roslyn, `DOTNET_ReadyToRun=0`", csharp("DOTNET_ReadyToRun=0"),
             read_jitdump),
    WholeRun("php-fpm", "php-fpm as a daemon", php_fpm, read_jitdump,
             (*PHP, "libfcgi-bin", "libapparmor1", "libsystemd0", "libacl1")),
    WholeRun("qemu", "QEMU", qemu("-jitdump " + PERL % ""), read_jitdump, ("perl",), is_in_block),
    WholeRun("qemu-small", "QEMU, `-tb-size 4`", qemu("-jitdump -tb-size 4 " + PERL % ""),
             read_jitdump, ("perl",), is_in_block),
    WholeRun("qemu-fork", "QEMU, work in a child (any name counts)",
             qemu(PERL % "fork and wait and exit;"), None, ("perl",)),
]
