#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Keep patches/ in step with tools/ and with the edit trees.

A patch has three parts: its message, its hooks (diffs of files that the kernel
has) and the files that it adds. Added files are read from tools/. Messages and
hooks are edited in build/edit/BASE, a git tree with one commit a patch, where
each added file is a symlink into tools/.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
PATCHES = TOP / "patches"
MAIN_BASE = "7.3"
SERIES_FILES = {MAIN_BASE: "series", "6.12": "series-6.12"}
# The user's settings must not change what a diff looks like.
GIT_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}


class SeriesError(Exception):
    """A problem for the user to mend."""


def git(tree: Path, *args: str, stdin: str = "", env: dict[str, str] | None = None) -> str:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
    done = subprocess.run(["git", *args], cwd=tree, input=stdin, capture_output=True, check=False,
                          encoding="utf-8", env={**inherited, **GIT_ENV, **(env or {})})
    if done.returncode:
        raise SeriesError(f"git {args[0]} failed in {tree}:\n{done.stderr.rstrip()}")
    return done.stdout


def split_diff(diff: str) -> dict[str, str]:
    """Return the part of a diff for each path."""
    parts = re.split(r"^(?=diff --git )", diff, flags=re.MULTILINE)[1:]
    return {part.split(None, 3)[2].removeprefix("a/"): part for part in parts}


def added_file_diff(path: str) -> str:
    source = TOP / path
    if not source.is_file():
        raise SeriesError(f"{path} is added by a patch, but does not exist")
    text = source.read_text(encoding="utf-8")
    if not text.endswith("\n"):
        raise SeriesError(f"{path} does not end with a newline")
    lines = text[:-1].split("\n")
    mode = "100755" if source.stat().st_mode & 0o100 else "100644"
    return (f"diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n"
            f"@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines))


@dataclass(frozen=True)
class Patch:
    author: str
    subject: str
    body: str
    hooks: str
    added: tuple[str, ...]

    @staticmethod
    def from_diff(author: str, subject: str, body: str, diff: str) -> Patch:
        parts = split_diff(re.sub(r"^index \w+\.\.\w+.*\n", "", diff, flags=re.MULTILINE))
        added = tuple(path for path, part in parts.items() if "\nnew file mode " in part)
        hooks = "".join(part for path, part in parts.items() if path not in added)
        return Patch(author, subject, body.strip("\n"), hooks, added)

    @staticmethod
    def read(file: Path) -> Patch:
        if not file.is_file():
            raise SeriesError(f"{file} does not exist")
        match = re.fullmatch(r"From: (.*?)\nSubject: \[PATCH\] (.*?)\n(.*?)\n---\n(.*)",
                             file.read_text(encoding="utf-8"), re.DOTALL)
        if not match:
            raise SeriesError(f"{file} needs a From: line, a Subject: [PATCH] line and a --- line")
        return Patch.from_diff(*match.groups())

    def file_name(self) -> str:
        return re.sub(r"[^a-z0-9]+", "-", self.subject.lower()).strip("-") + ".patch"

    def text(self) -> str:
        parts = split_diff(self.hooks) | {path: added_file_diff(path) for path in self.added}
        diff = "".join(parts[path] for path in sorted(parts))
        stat = git(Path("/"), "apply", "--stat", "--summary", stdin=diff)
        return (f"From: {self.author}\nSubject: [PATCH] {self.subject}\n\n"
                f"{self.body}\n---\n{stat}\n{diff}")


# Each base's patches in order, by their path under patches/.
AllSeries = dict[str, dict[str, Patch]]


def read_series() -> AllSeries:
    result: AllSeries = {}
    for base, file in SERIES_FILES.items():
        names = re.sub(r"#.*", "", (PATCHES / file).read_text(encoding="utf-8")).split()
        result[base] = {name: Patch.read(PATCHES / name) for name in names}
    return result


def render(series: AllSeries) -> dict[Path, str]:
    """Return what each file in patches/ should hold."""
    main = {patch.subject: patch for patch in series[MAIN_BASE].values()}
    files = {}
    for base, patches in series.items():
        files[PATCHES / SERIES_FILES[base]] = "".join(f"{name}\n" for name in patches)
        for name, patch in patches.items():
            origin = main.get(patch.subject, patch)
            files[PATCHES / name] = replace(patch, author=origin.author, body=origin.body).text()
    return files


def digest(series: AllSeries) -> str:
    return hashlib.sha256(repr(series).encode()).hexdigest()


class EditTree:
    """build/edit/BASE. Its stamp tells whether it or patches/ has changed since they agreed."""

    def __init__(self, base: str) -> None:
        self.base = base
        self.path = TOP / "build" / "edit" / base
        self.stamp = self.path / ".git" / "series-stamp"

    def git(self, *args: str, stdin: str = "", env: dict[str, str] | None = None) -> str:
        return git(self.path, *args, stdin=stdin, env=env)

    def write_stamp(self, series: AllSeries) -> None:
        self.stamp.write_text(f"{digest(series)} {self.git('rev-parse', 'HEAD')}")

    def is_behind(self, series: AllSeries) -> bool:
        return self.stamp.read_text().split()[0] != digest(series)

    def is_dirty(self) -> bool:
        return bool(self.git("status", "--porcelain", "--untracked-files=no"))

    def has_new_work(self) -> bool:
        head = self.git("rev-parse", "HEAD").strip()
        return self.is_dirty() or self.stamp.read_text().split()[1] != head

    def link(self, path: str) -> None:
        source, link = TOP / path, self.path / path
        if not source.exists():
            if link.is_symlink() or not link.is_file():
                raise SeriesError(f"{path} is neither in the project nor in {self.path}")
            source.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(link, source)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(source, link.parent))
        self.git("add", "--force", path)

    def commit(self, author: str, message: str) -> None:
        name, _, email = author.rstrip(">").partition(" <")
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER")
               for key, value in (("NAME", name), ("EMAIL", email), ("DATE", "@0 +0000"))}
        self.git("commit", "--quiet", "--cleanup=verbatim", "--file=-", stdin=message, env=env)

    def create(self, pristine: Path, series: AllSeries) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        shutil.copytree(pristine, self.path, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        self.git("init", "--quiet", "--initial-branch=series")
        self.git("add", "--all", "--force")
        self.commit("perf-anycode <>", f"Linux {self.base}\n")
        self.git("tag", "base")
        for name, patch in series[self.base].items():
            try:
                if patch.hooks:
                    self.git("apply", "--index", stdin=patch.hooks)
            except SeriesError as error:
                raise SeriesError(f"{name} does not apply. {error}") from None
            for path in patch.added:
                self.link(path)
            self.commit(patch.author, f"{patch.subject}\n\n{patch.body}\n")
        self.write_stamp(series)

    def commits(self) -> list[str]:
        return self.git("rev-list", "--reverse", "base..HEAD").split()

    def patch(self, commit: str) -> Patch:
        header = self.git("show", "--no-patch", "--format=%an <%ae>%n%s%n%b", commit)
        author, subject, body = header.split("\n", 2)
        if subject.startswith(("fixup!", "squash!", "amend!")):
            raise SeriesError(f"'{subject}' is not folded: "
                              f"run git rebase -i --autosquash base in {self.path}")
        diff = self.git("diff", "--no-renames", f"{commit}~", commit)
        patch = Patch.from_diff(author, subject, body, diff)
        for path in patch.added:
            if not self.git("ls-tree", commit, path).startswith("120000"):
                raise SeriesError(f"'{subject}' adds {path} as a plain file: run "
                                  f"scripts/series.py link {self.base} {path}, and fold that in")
        return patch

    def same_result(self, commit: str, ours: Patch, theirs: Patch) -> bool:
        """Does the other base's patch do what this commit does, with no fuzz?"""
        if ours.added != theirs.added or bool(ours.hooks) != bool(theirs.hooks):
            return False
        trees = set()
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            for hooks in {ours.hooks, theirs.hooks} - {""}:
                self.git("read-tree", f"{commit}~", env=env)
                try:
                    self.git("apply", "--cached", stdin=hooks, env=env)
                except SeriesError:
                    return False
                trees.add(self.git("write-tree", env=env))
        return len(trees) <= 1


def series_from_trees(trees: list[EditTree]) -> AllSeries:
    series: AllSeries = {}
    for tree in trees:
        main = series.get(MAIN_BASE, {})
        patches = {}
        for commit in tree.commits():
            patch = tree.patch(commit)
            name = patch.file_name()
            if name in main and tree.same_result(commit, patch, main[name]):
                patch = main[name]
            elif tree.base != MAIN_BASE:
                name = f"{tree.base}/{name}"
            if name in patches:
                raise SeriesError(f"two commits in {tree.path} are called '{patch.subject}'")
            patches[name] = patch
        series[tree.base] = patches
    return series


def cmd_edit(args: argparse.Namespace) -> None:
    tree, series = EditTree(args.base), read_series()
    if tree.stamp.exists():
        if not tree.is_behind(series):
            return
        if tree.has_new_work():
            raise SeriesError(f"both patches/ and {tree.path} have changed: "
                              "move that tree aside, edit again, and cherry-pick from it")
    tree.create(args.pristine, series)


def cmd_link(args: argparse.Namespace) -> None:
    for path in args.paths:
        EditTree(args.base).link(path)


def cmd_refresh(args: argparse.Namespace) -> None:
    trees = [tree for tree in map(EditTree, SERIES_FILES) if tree.stamp.exists()]
    old = series = read_series()
    from_trees = args.force or any(tree.has_new_work() for tree in trees)
    if from_trees:
        if len(trees) != len(SERIES_FILES):
            raise SeriesError("the bases share patches, so each needs its edit tree: run make edit")
        for tree in trees:
            if tree.is_dirty():
                raise SeriesError(f"{tree.path} has changes that are not committed")
            if tree.is_behind(old) and not args.force:
                raise SeriesError(f"patches/ has changed since {tree.path} was made; "
                                  "refresh --force overwrites those changes")
        series = series_from_trees(trees)
    files = render(series)
    for gone in {PATCHES / name for patches in old.values() for name in patches} - set(files):
        gone.unlink()
    for file, text in files.items():
        if not file.exists() or file.read_text(encoding="utf-8") != text:
            file.parent.mkdir(exist_ok=True)
            file.write_text(text, encoding="utf-8")
    if from_trees:
        for tree in trees:
            tree.write_stamp(read_series())


def cmd_check(_: argparse.Namespace) -> None:
    series = read_series()
    files = render(series)
    problems = [f"{file.relative_to(TOP)} is in no series"
                for file in sorted(PATCHES.rglob("*")) if file.is_file() and file not in files]
    problems += [f"{file.relative_to(TOP)} is out of date: run make refresh"
                 for file, text in files.items() if file.read_text(encoding="utf-8") != text]
    sources = sorted(str(f.relative_to(TOP)) for f in (TOP / "tools").rglob("*") if f.is_file())
    added = [[path for patch in patches.values() for path in patch.added]
             for patches in series.values()]
    # A base that has the file already needs no patch for it.
    problems += [f"{path} must be added by one patch of a series"
                 for path in sources if max(paths.count(path) for paths in added) != 1]
    if problems:
        raise SeriesError("\n".join(problems))


def cmd_show(args: argparse.Namespace) -> None:
    file = args.patch if args.patch.exists() else PATCHES / args.patch
    sys.stdout.write(Patch.read(file).text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    edit = commands.add_parser("edit", help="make the edit tree of a base")
    edit.add_argument("base", choices=SERIES_FILES)
    edit.add_argument("pristine", type=Path)
    edit.set_defaults(run=cmd_edit)
    link = commands.add_parser("link", help="stage new files of tools/ in an edit tree")
    link.add_argument("base", choices=SERIES_FILES)
    link.add_argument("paths", nargs="+")
    link.set_defaults(run=cmd_link)
    refresh = commands.add_parser("refresh", help="write patches/")
    refresh.add_argument("--force", action="store_true", help="let the edit trees win")
    refresh.set_defaults(run=cmd_refresh)
    commands.add_parser("check", help="find unlisted and stale files").set_defaults(run=cmd_check)
    show = commands.add_parser("show", help="print a patch with its files as they are in tools/")
    show.add_argument("patch", type=Path)
    show.set_defaults(run=cmd_show)
    args = parser.parse_args()
    try:
        args.run(args)
    except SeriesError as error:
        sys.exit(f"series: {error}")


if __name__ == "__main__":
    main()
