"""Coverage-guided fuzzing, run by hand:

    .venv/bin/pip install atheris
    .venv/bin/python -m tests.fuzz TARGET [-max_total_time=60] [libFuzzer's other flags]

Each distinct failure is printed once, with its input, and the search goes on. Keep it in test_findings.py.
"""

import os
import sys
import tempfile
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["gitstate"]):
    from tests.fuzz import logs, parsers

TARGETS = {
    "queue": parsers.queue_files,
    "stream": parsers.streams,
    "answer": parsers.answers,
    "plan": parsers.plans,
    "commit": logs.commits,
    "events": logs.events,
}


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(HOME=str(folder), PATH=path, GIT_CONFIG_NOSYSTEM="1")
    (folder / ".gitconfig").write_text(
        "[user]\nname = F\nemail = f@example.com\n[init]\ndefaultBranch = main\n"
    )
    check, seeds = TARGETS[sys.argv[1]](folder)
    corpus, seen = folder / "corpus", set()
    corpus.mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)

    def attempt(data):
        try:
            check(data)
        except Exception as failure:
            for error in getattr(failure, "exceptions", [failure]):
                last = traceback.extract_tb(error.__traceback__)[-1]
                if (place := (type(error), last.filename, last.lineno)) not in seen:
                    seen.add(place)
                    saved = folder / f"finding-{len(seen)}"
                    saved.write_bytes(data)
                    print(
                        f"\nFINDING {saved}",
                        *traceback.format_exception(error, limit=-4),
                        sep="\n",
                        flush=True,
                    )

    defaults = "-max_total_time=60", "-max_len=2048", "-timeout=60", f"-artifact_prefix={folder}/"
    atheris.Setup([sys.argv[0], *defaults, *sys.argv[2:], str(corpus)], attempt)
    atheris.Fuzz()


main()
