"""Makes the sample of today's stored format: `.venv/bin/python scripts/make_format_sample.py`.

It carries on the sample of the version before with real commands, so it has the events of both. Once a
version is released, its sample stays as it is. For a new kind of event, add a step to `work`.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gitstate.model.events import EVENT_TYPES
from gitstate.store.codec import FORMAT_VERSION
from tests.support.formats import STATE, opened, reading, sample
from tests.support.repo import APPROVE, Repo, queue

IDS = ("edited", "withdrawn", "screened", "obstructed", "reset", "climbing", "learning", "gated")
LEARNING = """
    if [ "$GRIND_ROLE" = plan ]; then
        echo '{"summary": "In one step.", "slices": [{"id": "one", "title": "One", "goal": "Learn."}]}'
    elif [ -z "$GRIND_SLICE" ]; then
        echo '{"needs_plan": "It is large."}'
    else
        echo done > learning.txt
        echo '{"summary": "Done.", "lessons": [{"text": "It has one line.", "file": "learning.txt"}]}'
    fi
"""
# The log names the machine that wrote it.
HOST = 'import os\nfacts = os.uname()\nos.uname = lambda: os.uname_result((facts[0], "sample", *facts[2:]))\n'


def work(repo: Repo) -> None:
    entries = queue(*IDS).removeprefix("# Tasks\n\n") + "  - **Tags**: human-review\n"
    repo.commit({"TASKS.md": repo.read("TASKS.md") + entries})

    repo.run("edited", "withdrawn", "gated", "--land=none", "--verify-command=true", review=APPROVE)
    text = repo.read("TASKS.md").replace("**: edited\n", "**: edited\n  - **Details**: Say more.\n")
    repo.commit({"TASKS.md": text.replace("- [ ] Do withdrawn\n  - **ID**: withdrawn\n", "")})
    repo.run("edited")

    markers = r"printf '<<<<<<< a\n=======\n>>>>>>> b\n' > example.txt; echo PASSWORD=made-up-123 > .env"
    repo.run("screened", "--max-rework-attempts=0", work=markers, code=None)
    repo.grind("approve", "screened")

    ladder = "--ladder=command:small,command:big"
    repo.run("climbing", ladder, "--max-fix-attempts=0", "--verify-command=false", code=None)
    repo.grind("open", "climbing", input="echo mended > climbing.txt")
    repo.grind("plan", "climbing", "--file=-", input='{"summary": "In one step.", "slices": []}')

    repo.run("learning", work=LEARNING)
    repo.grind("lessons", "forget", repo.json("lessons")["lessons"][0]["id"])

    repo.run("reset")
    repo.git("reset", "-q", "--hard", "HEAD~")
    repo.grind("merge", "reset", *repo.agent())

    repo.git("init", "-q", "--bare", repo.scratch / "remote.git")
    repo.git("remote", "set-url", "origin", repo.scratch / "remote.git")
    repo.git("push", "-q", "origin", "main")
    repo.grind("init", "--remote=origin", "--no-hooks")
    repo.write({"obstructed.txt": "The user's own file is in the way.\n"})
    repo.run("obstructed", code=None)
    repo.grind("sync")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="sample-", dir="/tmp") as name:
        folder = Path(name)
        (folder / "sitecustomize.py").write_text(HOST)
        (folder / ".gitconfig").write_text("[user]\nname = Sample\nemail = sample@example.com\n")
        os.environ.clear()
        os.environ.update(
            HOME=name,
            PYTHONPATH=name,
            PATH=f"{Path(sys.executable).parent}:{os.defpath}",
            LANG="C.UTF-8",
            GIT_CONFIG_NOSYSTEM="1",
            TG_ALLOW_WRITE=name,
            TG_NOTIFY="0",
        )
        start = Repo.create(folder / "start")
        repo, signers = opened(folder, start, FORMAT_VERSION - 1), ".grind/allowed_signers"
        own = next(key for key in repo.json("trust", "list")["keys"] if key["own"])
        repo.commit({signers: f"{repo.read(signers)}{own['allowed_signers_line']}\n"})
        work(repo)

        bundle = sample(FORMAT_VERSION)
        repo.git("bundle", "create", "-q", bundle, "main", *(f"--glob={name}" for name in STATE))
        tasks = reading(opened(folder / "copy", start, FORMAT_VERSION))
    lines = (f"{json.dumps(id)}: {json.dumps(task)}" for id, task in tasks.items())
    bundle.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    # No list shows a deleted task, and steering belongs to none. The first sample has both.
    kinds = {"deleted", "steered", *(item.split()[0] for task in tasks.values() for item in task["history"])}
    if missing := sorted(EVENT_TYPES.keys() - kinds):
        sys.exit(f"The sample is written, but no step logs: {', '.join(missing)}")


if __name__ == "__main__":
    main()
