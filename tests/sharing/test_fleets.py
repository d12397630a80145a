"""The files in docs/fleets are valid, and their shell steps drain a queue."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from tests.actions.calls import create
from tests.support.remotes import LOGIN, write_script
from tests.support.repo import queue
from tests.support.tools import from_conda, from_pypi

pytestmark = pytest.mark.slow

FLEETS = Path(__file__).parents[2] / "docs/fleets"
WORKFLOW, JOB = FLEETS / "github-actions.yml", FLEETS / "kubernetes-job.yaml"
TOOL_URL = "https://git.example.com/git-grind.git"


def test_the_workflow_passes_actionlint():
    result = subprocess.run([from_conda("actionlint=1.7.12") / "actionlint", WORKFLOW], capture_output=True)

    assert (result.returncode, result.stdout) == (0, b"")


def test_the_job_matches_its_schema():
    validate = from_pypi("kubernetes-validate==1.37.0") / "kubernetes-validate"

    result = subprocess.run([validate, "--strict", JOB], capture_output=True, text=True)

    assert result.returncode == 0 and "passed" in result.stdout, result


def github_runner(machine, hub, key):
    """The steps as GitHub runs them. A clone stands in for actions/checkout."""
    given = {"vars.GIT_GRIND_URL": TOOL_URL, "secrets.GRIND_KEY": key.read_text().strip()}
    for step in yaml.safe_load(WORKFLOW.read_text())["jobs"]["grind"]["steps"][1:]:
        env = {name: given.get(value.strip("${} "), "made-up") for name, value in step["env"].items()}
        machine.call("bash", "-ec", step["run"], env=env | {"RUNNER_TEMP": str(machine.scratch)})


def pod(machine, hub, key):
    (container,) = yaml.safe_load(JOB.read_text())["spec"]["template"]["spec"]["containers"]
    given = {"REPOSITORY_URL": hub.url, "GIT_GRIND_URL": TOOL_URL, "TG_KEY_FILE": str(key)}
    given |= {"HOME": str(machine.home), "GIT_USER": LOGIN[0], "GIT_TOKEN": LOGIN[1]}
    env = {item["name"]: given.get(item["name"], "made-up") for item in container["env"]}
    machine.call(*container["command"], *container["args"], env=env, cwd=machine.home)


@pytest.mark.parametrize("runner", [github_runner, pod])
def test_a_fleet_lands_the_queue_and_its_owner_sees_that(make_hub, tmp_path, runner):
    hub = make_hub(queue("a", "b", "c"))
    hub.serve("http")
    (owner,), key = hub.team(1), tmp_path / "fleet"
    owner.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    signers = owner.read(".grind/allowed_signers") + "fleet " + key.with_suffix(".pub").read_text()
    owner.commit({".grind/allowed_signers": signers})
    owner.git("push", "-q")
    ids = sorted(["a", "b", "c", create(owner, "--ready")])
    owner.grind("sync")
    # The tool under test is installed already, and no test may have a coding client.
    for installer in ("pipx", "npm"):
        write_script(tmp_path / "bin" / installer, f"echo \"$@\" >> '{tmp_path}/installed'")
    fleet = [hub.machine(name, joins=False) for name in ("one", "two")]
    for machine in fleet:
        (machine.home / ".gitconfig").unlink()
        machine.variables["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
        machine.variables["TG_AGENT_COMMAND"] = machine.agent()[1]

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda machine: runner(machine, hub, key), fleet))

    assert f"install git+{TOOL_URL}" in (tmp_path / "installed").read_text()
    assert sorted(hub.landed()) == ids
    assert sorted(hub.sessions()) == [f"{id} {role}" for id in ids for role in ("implement", "review")]
    owner.git("pull", "-q")
    listing = owner.listing()
    assert ([task["state"] for task in listing["tasks"]], listing["notices"]) == (["completed"] * 4, [])
