"""`--land push`: what reaches the remote, and what must not."""

import base64
import re
import subprocess

import pytest

from tests.support.remotes import write_script
from tests.support.repo import WRITE_A_FILE, queue

pytestmark = pytest.mark.slow


def all_objects(repo):
    """Every object's content, with the events in log commits decoded."""

    raw = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=repo.path)
    return raw + b"".join(map(base64.b64decode, re.findall(rb"Grind-Data: (\S+)", raw)))


def test_the_users_unpushed_commits_stay_private(make_hub):
    hub = make_hub(queue("a"))
    machine = hub.machine("m")
    private = machine.commit({"private.txt": "not for them\n"})

    machine.run("--land=push")

    assert hub.landed() == ["a"]
    assert b"not for them" not in all_objects(hub)
    assert machine.git("rev-parse", "main") == private


def test_work_begun_on_unpushed_commits_does_not_publish_them(make_hub):
    hub = make_hub(queue("a"))
    machine = hub.machine("m")
    machine.commit({"private.txt": "not for them\n"})
    machine.run("--land=none")

    machine.run("--land=push", "--verify-command=false", "--max-fix-attempts=0", "a", code=3)
    machine.grind("unblocked", "a", "--reason=again", "--rounds=1")
    machine.run("--land=push", work="echo mended > a.txt")

    assert hub.landed() == ["a"]
    assert b"not for them" not in all_objects(hub)


def test_no_code_is_pushed_when_landing_locally(make_hub):
    hub = make_hub(queue("a", "b"))
    machine = hub.machine("m")

    machine.run("--max-attempts=1", work='echo local code > "$GRIND_TASK.txt"; [ "$GRIND_TASK" = a ]', code=3)

    assert (machine.landed(), hub.landed()) == (["a"], [])
    assert hub.refs("refs/grind/log") and b"local code" not in all_objects(hub)


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_rejected_push_is_verified_and_retried_on_the_new_tip(make_hub, is_shared):
    hub = make_hub(queue("a"))
    machine, colleague = hub.machine("m", joins=is_shared), hub.machine("colleague", joins=False)
    theirs = colleague.commit({"theirs.txt": "x\n"})
    checks = hub.scratch / "checks"
    push_theirs = f"git -C '{colleague.path}' push -q || true"
    write_script(machine.path / ".git/hooks/pre-push", f"unset GIT_DIR GIT_WORK_TREE; {push_theirs}")

    machine.run("--land=push", f"--verify-command=git rev-parse HEAD >> '{checks}'")

    assert (hub.landed(), hub.git("rev-parse", "main^")) == (["a"], theirs)
    assert checks.read_text().split()[-1] == hub.git("rev-parse", "main") == machine.git("rev-parse", "main")
    assert bool(hub.refs("refs/grind")) == is_shared


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_push_whose_answer_is_lost_lands_once(make_hub, is_shared):
    hub = make_hub(queue("a"))
    machine, down = hub.machine("m", joins=is_shared), hub.scratch / "down"
    # The connection dies once the branch has moved, and the next fetch fails too.
    hub.hook(
        "reference-transaction",
        f"if [ $1 = committed ] && grep -q refs/heads/main; then touch '{down}'; kill -9 $PPID; fi",
    )
    write_script(hub.scratch / "upload", f"rm '{down}' 2>/dev/null && exit 1\nexec git upload-pack \"$@\"")
    machine.git("config", "remote.origin.uploadpack", str(hub.scratch / "upload"))

    summary = machine.run("--land=push")

    assert (hub.landed(), [task["id"] for task in summary["landed"]]) == (["a"], ["a"])


def test_work_that_the_remote_refuses_is_kept_with_that_of_its_dependants(make_hub):
    hub = make_hub(queue("a", "b") + "  - **Blocked by**: a\n")
    machine = hub.machine("m")
    hub.hook("update", '[ "$1" != refs/heads/main ] || { echo main is protected; exit 1; }')

    summary = machine.run("--land=push", code=1)

    assert summary["reason"] == "push_refused" and "main is protected" in summary["message"]
    assert (machine.state("a"), machine.sessions(), machine.landed()) == (
        "merge",
        ["a implement", "b implement"],
        [],
    )
    (hub.path / "hooks/update").unlink()
    machine.run("--land=push")
    assert (hub.landed(), machine.sessions()) == (["a", "b"], ["a implement", "b implement"])


def test_a_run_that_may_not_push_says_so_and_starts_nothing(make_hub):
    hub = make_hub(queue("a"))
    hub.serve("http")
    machine = hub.machine("m")
    hub.git("config", "http.receivepack", "false")

    summary = machine.run("--land=push", code=1)

    assert "403" in summary["message"] and machine.sessions() == []


def test_a_run_follows_the_remotes_target_between_tasks(make_hub):
    hub = make_hub(queue("a"))
    machine, colleague = hub.machine("m"), hub.machine("colleague", joins=False)
    colleague.commit({"TASKS.md": queue("a", "b")})
    work = f"git -C '{colleague.path}' push -q; {WRITE_A_FILE}"

    machine.run("--land=push", work=work)

    assert hub.landed() == machine.landed() == ["a", "b"]


@pytest.mark.parametrize(("interval", "follows"), [("0", True), ("5", False)])
def test_the_sync_interval_says_how_often_the_local_branch_follows(make_hub, interval, follows):
    hub = make_hub(queue("a", "b"))
    machine, colleague = hub.machine("m"), hub.machine("colleague", joins=False)
    colleague.commit({"theirs.txt": "x\n"})
    work = f"git -C '{colleague.path}' push -q; ls > \"$SCRATCH/files\"; {WRITE_A_FILE}"

    machine.run("--land=none", work=work, env={"TG_SYNC_INTERVAL": interval})

    assert ("theirs.txt" in (machine.scratch / "files").read_text()) == follows


def test_secrets_that_the_agent_and_the_checks_print_are_in_no_object_on_the_remote(make_hub):
    hub = make_hub(queue("lands", "fails", "asks"))
    machine = hub.machine("m")
    secrets = {"DEPLOY_TOKEN": "made-up-0f3a9c1b7e", "SHAPED": "ghp_" + "a1B2" * 9}
    say = "$DEPLOY_TOKEN $SHAPED"
    work = f"""
        echo "{say}" >&2; echo "TOKEN={say}" > .env; {WRITE_A_FILE}
        case $GRIND_TASK in
        asks) printf '{{"blocked": "is %s right?"}}' "{say}";;
        *) printf '{{"commit": {{"type": "feat", "summary": "work", "why": "%s"}}}}' "{say}";;
        esac
    """
    review = f'echo "{{\\"verdict\\": \\"approve\\", \\"summary\\": \\"saw {say}\\"}}"'
    verify = f'--verify-command=echo "the check saw {say}"; ! test -e fails.txt'

    flags = "--land=push", verify, "--max-fix-attempts=0", *(f"--allow-env={name}" for name in secrets)
    machine.run(*flags, work=work, review=review, env=secrets, code=3)

    stored = all_objects(hub)
    assert hub.landed() == ["lands"] and hub.refs("refs/grind/work")
    assert b"right?" in stored and b"Exit code 1" in stored
    assert [name for name, secret in secrets.items() if secret.encode() in stored] == []
