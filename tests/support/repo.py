"""A throwaway repository, driven as a user would drive it."""

import json
import subprocess
import textwrap
import time
from pathlib import Path

from gitstate.files import state_folder

APPROVE = """echo '{"verdict": "approve", "summary": "fine"}'"""
WRITE_A_FILE = 'echo done > "$GRIND_TASK.txt"'


def queue(*ids):
    """A TASKS.md with an entry for each id."""
    return "# Tasks\n\n" + "".join(f"- [ ] Do {id}\n  - **ID**: {id}\n" for id in ids)


def wait_until(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return result


def in_slots(home, pattern):
    """Paths in the slots' folders. It never walks all of HOME, where a live client's folders come and go."""
    return list((home / state_folder().relative_to(Path.home())).glob(f"repos/*/slots/{pattern}"))


class Repo:
    warm = None
    """A `WarmPython` that starts commands sooner, if the test has one."""

    def __init__(self, path):
        self.path = Path(path)
        self.scratch = self.path.with_name(f"{self.path.name}-scratch")
        """Outside the repository. Scripted agents know it as $SCRATCH, and the checkout as $CHECKOUT."""
        self.scratch.mkdir(parents=True, exist_ok=True)

    @classmethod
    def create(cls, path, *init_flags):
        subprocess.run(["git", "init", "-q", *init_flags, path], check=True)
        repo = cls(path)
        repo.commit({"README.md": "A project.\n"}, "Start")
        return repo

    def clone(self, path, *flags):
        subprocess.run(
            ["git", "clone", "-q", *flags, self.path.as_uri(), path], check=True, capture_output=True
        )
        return Repo(path)

    def call(self, *argv, code=0, **options):
        """`code=None` accepts any exit code."""
        options = (
            {"cwd": self.path, "timeout": 300}
            | ({} if "input" in options else {"stdin": subprocess.DEVNULL})
            | options
        )
        result = self.warm and self.warm.run(argv, options)
        result = result or subprocess.run(argv, capture_output=True, text=True, **options)
        assert code in (None, result.returncode), (
            f"{argv}: {result.returncode}\n{result.stdout}{result.stderr}"
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def git(self, *arguments, **options):
        return self.call("git", *arguments, **options).stdout.strip()

    def grind(self, *arguments, **options):
        return self.call("git", "grind", *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.grind(*arguments, "--json", **options).stdout)

    def state(self, id):
        return self.json("get", id)["state"]

    def write(self, files):
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def commit(self, files, message="Change"):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def agent(self, work=WRITE_A_FILE, review=APPROVE):
        """The flags for a scripted agent that runs one of these shell scripts, by its role."""
        script = self.scratch / "agent.sh"
        script.write_text(
            f"SCRATCH='{self.scratch}' CHECKOUT='{self.path}'\n"
            'echo "$GRIND_TASK $GRIND_ROLE" >> "$SCRATCH/sessions"\n'
            'cat > "$SCRATCH/$GRIND_TASK.$GRIND_ROLE.prompt"\n'
            f'if [ "$GRIND_ROLE" = review ]; then\n{textwrap.dedent(review)}\n'
            f"else\n{textwrap.dedent(work)}\nfi\n"
        )
        return "--agent-command", f"sh '{script}'"

    def run(self, *arguments, work=WRITE_A_FILE, review=None, **options):
        """Runs the queue with a scripted agent, reviewed only if a reviewer is given. Returns the summary."""
        flags = (*self.agent(work, review or APPROVE), *(() if review else ("--no-review",)))
        return self.json("run", *flags, *arguments, **options)

    def start(self, *arguments, **options):
        """`git grind` in the background, as a process that can be signalled.

        Its output goes to scratch/output.
        """
        with open(self.scratch / "output", "ab") as output:
            options = {
                "cwd": self.path,
                "stdin": subprocess.DEVNULL,
                "stdout": output,
                "stderr": output,
            } | options
            return subprocess.Popen(["git-grind", *arguments], **options)

    def sessions(self):
        """Each scripted session so far, as "task role"."""
        log = self.scratch / "sessions"
        return log.read_text().splitlines() if log.exists() else []

    def prompt(self, id, role):
        return (self.scratch / f"{id}.{role}.prompt").read_text()

    def landed(self, branch="main"):
        """The ids in the branch's trailers, oldest first."""
        return self.git("log", "--reverse", "--format=%(trailers:key=Grind-Task,valueonly)", branch).split()
