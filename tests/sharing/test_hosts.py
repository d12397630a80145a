"""Hosts that lack atomic pushes, or refuse what one task does."""

import pytest

from tests.support.repo import WRITE_A_FILE, queue

# As GitHub does for a token that may not change workflows, on any ref.
NO_WORKFLOWS = """
while read -r old new ref; do
    if git cat-file -e "$new:.github/workflows/ci.yml" 2>/dev/null; then echo no workflow scope; exit 1; fi
done
"""


def test_a_remote_without_atomic_pushes_is_named_with_what_works_there(make_hub):
    hub = make_hub(queue("a"))
    hub.git("config", "receive.advertiseAtomic", "false")
    machine = hub.machine("m", joins=False)

    said = machine.grind("init", "--remote=origin", code=1).stderr
    machine.run("--land=push")

    assert "does not support atomic pushes" in said and "--land push" in said and "prefix" not in said
    assert (hub.landed(), hub.refs("refs/grind")) == (["a"], [])


@pytest.mark.slow
def test_a_task_that_the_host_refuses_holds_up_none_of_its_batch(make_hub):
    hub = make_hub(queue("a", "ci", "b"))
    hub.hook("pre-receive", NO_WORKFLOWS)
    machine = hub.machine("m")
    work = f"{WRITE_A_FILE}; mkdir -p .github/workflows; touch .github/workflows/$GRIND_TASK.yml"
    machine.run("--land=none", work=work)

    merged = machine.grind("merge", "--all", "--land=push", "--no-review", code=None)
    assert (sorted(hub.landed()), machine.state("ci")) == (["a", "b"], "merge"), merged

    ran = machine.grind("run", "--land=push", "--no-review", *machine.agent(), code=1)
    assert "refuses saved work of ci" in ran.stdout + ran.stderr and "no workflow scope" in ran.stdout
    assert len(machine.sessions()) == 3
