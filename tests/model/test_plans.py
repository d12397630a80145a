import pytest
from hypothesis import given
from hypothesis import strategies as st

from gitstate.errors import GrindError
from gitstate.model.plan_findings import findings
from gitstate.model.plan_order import in_dependency_order
from gitstate.model.plans import MAX_FIELD, MAX_SLICES, read_plan
from tests.support.plans import part, plan


class Tree:
    def kind(self, path):
        kinds = {"README.md": "file", "src": "directory", "src/a.py": "file", "mine.txt": "uncommitted"}
        return kinds.get(path, "")

    def mentioned(self, words):
        return set(words) & {"test_known"}


def codes(*slices, **fields):
    return {f"{item.severity} {item.code}" for item in findings(read_plan(plan(*slices, **fields)), Tree())}


def needing(path, kind="file", reason="It is read."):
    return {"required_inputs": [{"path": path, "kind": kind, "reason": reason}]}


def checked_by(command):
    return {"verification": {"commands": [command]}}


def test_every_fault_in_the_shape_is_named():
    slices = [{"id": 1, "title": " "}, part("b", depends_on="a", approval={"required": "yes"}), "c"]
    with pytest.raises(GrindError) as refusal:
        read_plan({"slices": slices})
    assert str(refusal.value).splitlines()[1:] == [
        "- summary is missing",
        "- slices[0].id must be text, not a number",
        "- slices[0].title is empty",
        "- slices[0].goal is missing",
        "- slices[1].depends_on must be a list, not text",
        "- slices[1].approval.required must be true or false, not text",
        "- slices[2] must be an object, not text",
    ]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([], "a plan must be an object"),
        (plan(part("a", goal="x" * (MAX_FIELD + 1))), "longer than the limit"),
        (plan(part("a", goal="x\0")), "NUL"),
        (plan(*[part("a")] * (MAX_SLICES + 1)), "the limit is"),
        (plan(summary="x" * 300_000), "come to over"),
    ],
)
def test_limits(value, cause):
    with pytest.raises(GrindError, match=cause):
        read_plan(value)


def test_the_text_has_the_brief_and_the_invariants_and_null_is_absent():
    brief = {"Non-goals": ["a GUI"]}
    read = read_plan(plan(part("a", context=None), brief=brief, global_invariants=["No new dependency"]))
    assert (
        read.text == "The approach.\n\nNon-goals:\n- a GUI\n\nEvery slice keeps these:\n- No new dependency"
    )
    assert read.slices[0].context == ""


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, None),
        (needing("./src/a.py"), None),
        (needing("src/", "directory"), None),
        (needing("../secret"), "error required_input_path_invalid"),
        (needing("src/*.py"), "error required_input_path_invalid"),
        (needing("README.md", "url"), "error required_input_kind_invalid"),
        (needing("README.md", reason=""), "error required_input_reason_missing"),
        (needing("src"), "error required_input_wrong_kind"),
        (needing("nowhere.txt"), "error required_input_missing"),
        (needing("mine.txt"), "error required_input_unavailable"),
        ({"depends_on": ["ghost"]}, "error dependency_unknown"),
        ({"depends_on": ["a"]}, "error dependency_cycle"),
        ({"id": "two words"}, "error slice_id_invalid"),
        ({"title": "x" * 1001}, "error slice_title_invalid"),
        ({"dependsOn": []}, "warning unknown_field"),
        ({"verification": {}}, "warning slice_verification_missing"),
        ({"tasks": list("123456789")}, "warning slice_task_count"),
        ({"expected_files": [f"{n}.py" for n in range(11)]}, "warning slice_expected_file_count"),
        ({"expected_files": ["/etc/hosts"]}, "warning slice_expected_file_unsafe"),
        ({"expected_files": ["src/**"]}, "warning slice_expected_file_vague"),
        ({"expected_files": ["app/[id]/page.tsx"]}, None),
        (checked_by("make test"), "warning slice_verification_broad"),
        (checked_by("cd web && npm run lint"), "warning verification_cwd_missing"),
        (checked_by("cd src && python a.py"), None),
        (checked_by("pytest tests/test_x.py::test_y"), "warning verification_path_missing"),
        (checked_by("pytest tests/test_x.py") | {"expected_files": ["tests/test_x.py"]}, None),
        (checked_by("pytest -k test_typo"), "warning verification_filter_unresolved"),
        (checked_by("pytest -k test_known"), None),
        (checked_by("go test -run A|B"), "warning verification_shell_hazard"),
        (checked_by("grep -E 'a|b' README.md"), None),
        (checked_by("echo 'open"), "warning verification_shell_hazard"),
    ],
)
def test_findings_on_one_slice(fields, expected):
    assert codes(part("a") | fields) == ({expected} if expected else set())


def test_findings_between_slices():
    maker = part("a", expected_files=["new.py"])
    assert codes(maker, part("b", depends_on=["a"], **needing("new.py"))) == {"warning required_input_future"}
    assert codes(maker, part("b", **needing("new.py"))) == {"error required_input_missing"}
    assert codes(part("b", **checked_by("python new.py")), maker) == {
        "warning verification_future_file_missing"
    }
    assert codes(part("b", depends_on=["a"]), maker) == {"warning dependency_order"}
    assert codes(maker, maker) == {"error slice_id_duplicate"}
    assert codes() == {"warning slices_missing"}


def test_a_cycle_is_spelled_out():
    cyclic = plan(part("a", depends_on=["c"]), part("b", depends_on=["a"]), part("c", depends_on=["b"]))
    [finding] = findings(read_plan(cyclic), Tree())
    assert finding.message.endswith("a -> c -> b -> a")


def test_the_longest_chain_is_ordered():
    chain = [part(str(n), depends_on=[str(n - 1)] * bool(n)) for n in reversed(range(MAX_SLICES))]
    order = in_dependency_order(read_plan(plan(*chain)).slices)
    assert [item.id for item in order.slices] == [str(n) for n in range(MAX_SLICES)]


@given(st.permutations(range(8)), st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7))))
def test_every_slice_follows_its_dependencies(written, pairs):
    slices = [part(str(n), depends_on=[str(low) for low, high in pairs if low < high == n]) for n in written]
    order = in_dependency_order(read_plan(plan(*slices)).slices)
    ids = [item.id for item in order.slices]
    assert not order.cycles and sorted(ids) == list("01234567")
    assert all(ids.index(needed) < ids.index(item.id) for item in order.slices for needed in item.depends_on)
    assert in_dependency_order(order.slices).slices == order.slices
