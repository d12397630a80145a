"""Keeps the programs of the user's Python environment within reach, without the environment itself."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

_INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?")
_CHANGES_THE_ENVIRONMENT = re.compile(r"pip[\d.]*|easy_install.*|(de)?activate.*", re.IGNORECASE)
# These do not import the project under their own interpreter.
_STANDALONE = re.compile(
    r"aider|autopep8|black|claude|codespell|codex|conda|cz|flake8|git-.*|gitlint|hatch|isort|nox|pdm"
    r"|pipenv|pipx|poetry|pre-commit|pycodestyle|pyflakes|tox|virtualenv|yamllint|yapf"
)
_INSTALL_RECORDS = ("*.pth", "*.egg-link", "__editable__*.py", "*.dist-info/direct_url.json")


def is_python_environment(prefix: Path) -> bool:
    return os.path.isfile(prefix / "pyvenv.cfg") or (
        os.path.isdir(prefix / "conda-meta") and os.path.exists(prefix / "bin/python")
    )


def write_launchers(folder: Path, prefixes: Sequence[Path], checkouts: Sequence[Path]) -> None:
    """Fills a folder with one launcher for each program of these environments; the first to have it wins."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for prefix in reversed(prefixes):
        has_checkout = _has_installed(prefix, checkouts)
        for program in prefix.glob("bin/*"):
            runnable = program.is_file() and os.access(program, os.R_OK | os.X_OK)
            if runnable and (script := _launcher(program, prefix, has_checkout)):
                (folder / program.name).write_bytes(os.fsencode(f"#!/bin/sh\n{script}\n"))
                (folder / program.name).chmod(0o755)


def _launcher(program: Path, prefix: Path, has_checkout: bool) -> str:
    if _CHANGES_THE_ENVIRONMENT.fullmatch(program.name):
        return ""
    if _INTERPRETER.fullmatch(program.name):
        # A virtualenv links to an interpreter outside it. Any other has to be told to skip its packages.
        interpreter = program.resolve()
        skip_packages = has_checkout and interpreter.is_relative_to(prefix.resolve())
        return _exec(str(interpreter), *(["-S"] if skip_packages else []))
    if has_checkout and _is_python_script(program) and not _STANDALONE.fullmatch(program.name):
        message = (
            f"git grind: {program} would import your checkout instead of the code being verified. "
            f"Declare {program.name} as a development dependency, or install it into .venv with grind.setup."
        )
        return f"echo {shlex.quote(message)} >&2\nexit 127"
    return _exec(str(program))


def _exec(*command: str) -> str:
    return f'exec {shlex.join(command)} "$@"'


def _is_python_script(program: Path) -> bool:
    with program.open("rb") as file:
        # Installers put a long interpreter path on the second line.
        start = b"".join(file.read(1024).splitlines()[:2])
    return start.startswith(b"#!") and (b"python" in start or b"pypy" in start)


def _has_installed(prefix: Path, checkouts: Sequence[Path]) -> bool:
    spellings = [re.escape(os.fsencode(text)) for path in checkouts for text in (str(path), path.as_uri())]
    mention = re.compile(rb"(?:%s)(?![\w.-])" % b"|".join(spellings))
    records = (path for glob in _INSTALL_RECORDS for path in prefix.glob(f"lib/*/site-packages/{glob}"))
    return bool(checkouts) and any(path.is_file() and mention.search(path.read_bytes()) for path in records)
