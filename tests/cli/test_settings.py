"""Where settings come from, and what happens to bad ones."""

import pytest

from tests.support.repo import queue


def test_a_flag_beats_a_variable_then_git_config_then_the_tracked_file_then_detection(repo, monkeypatch):
    def command(*flags):
        return repo.run("--dry-run", *flags)["settings"]["verify"]

    repo.commit({"Makefile": "test:\n"})
    seen = [command()]
    repo.commit({".grind/config": "[grind]\nverifyCommand = tracked\n"})
    seen.append(command())
    repo.git("config", "grind.verifyCommand", "config")
    seen.append(command())
    monkeypatch.setenv("TG_VERIFY_COMMAND", "variable")
    seen += command(), command("--verify-command=flag")

    assert seen == ["make test", "tracked", "config", "variable", "flag"]
    assert repo.json("config")["settings"]["grind.verifyCommand"]["source"] == "TG_VERIFY_COMMAND"


@pytest.mark.parametrize(("written", "seconds"), [("90", 90), ("45m", 2700), ("8h", 28800), ("1h30m", 5400)])
def test_durations(repo, monkeypatch, written, seconds):
    monkeypatch.setenv("TG_MAX_SESSION", written)

    assert repo.json("config")["settings"]["grind.maxSession"]["value"] == seconds


def test_a_bad_value_is_refused_with_its_source(repo, monkeypatch):
    def complaint(*flags):
        return repo.grind("run", *repo.agent(), *flags, code=2).stderr

    repo.commit({"TASKS.md": queue("a"), ".grind/config": "[grind]\nmaxSession = soon\n"})
    assert "grind.maxSession in .grind/config is 'soon'" in complaint()
    repo.git("config", "grind.maxSession", "-5")
    assert "git config grind.maxSession is '-5'" in complaint()
    monkeypatch.setenv("TG_MAX_SESSION", "inf")
    assert "TG_MAX_SESSION is 'inf'" in complaint()
    assert "--max-session is 'never'" in complaint("--max-session=never")
    assert repo.sessions() == []


@pytest.mark.parametrize(
    "flag", ["--max-attempts=many", "--max-tasks=-1", "--land=sideways", "--target=-f", "--target=a..b"]
)
def test_a_bad_flag_is_wrong_usage(repo, flag):
    assert flag.partition("=")[2] in repo.grind("run", *repo.agent(), flag, code=2).stderr


def test_the_tracked_file_cannot_set_the_agent_permissions_or_landing(repo):
    values = {"agentCommand": "touch ran", "dangerouslySkipPermissions": "true", "land": "none"}
    repo.commit(
        {".grind/config": "[grind]\n" + "".join(f"{key} = {value}\n" for key, value in values.items())}
    )

    settings, warnings = repo.json("config")["settings"], repo.grind("config").stderr

    assert {settings[f"grind.{key}"]["source"] for key in values} == {"default"}
    assert [key for key in values if key not in warnings] == []


def test_uncommitted_edits_and_misspelt_keys_are_pointed_out(repo):
    repo.write({".grind/config": "[grind]\nverifyCommand = false\n"})
    repo.git("config", "grind.verfiyCommand", "false")

    preview = repo.run("--dry-run")

    assert "unverified" in preview["settings"]["verify"]
    assert [x for x in ("verfiycommand", "committed") if x not in " ".join(preview["notices"])] == []


def test_a_tracked_file_with_bad_syntax_is_named(repo):
    repo.commit({".grind/config": "[grind\n"})

    assert ".grind/config" in repo.grind("run", *repo.agent(), code=1).stderr


def test_the_state_folder_follows_the_environment(repo, tmp_path, monkeypatch):
    usual = repo.json("config")["folder"]
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "moved"))
    assert repo.json("config")["folder"].startswith(str(tmp_path / "moved"))
    monkeypatch.delenv("XDG_STATE_HOME")
    assert repo.json("config")["folder"] == usual
