import re
import shlex


def test_the_skill_has_valid_front_matter_and_needs_no_repository(repo):
    text = repo.grind("skill", cwd=repo.scratch).stdout
    before, front, body = text.split("---\n", 2)
    fields = dict(line.split(": ") for line in front.splitlines())
    assert (before, fields.keys()) == ("", {"name", "description"})
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", fields["name"])
    assert len(fields["description"]) <= 1024 and not re.search("[<>#]", fields["description"])
    assert body.strip()
    assert repo.json("skill") == {"skill": text}


def test_every_command_and_option_in_the_skill_exists(repo):
    options = {}
    for command in re.findall(r"`git grind ([^`]+)`", repo.grind("skill").stdout):
        name, *words = shlex.split(command)
        options.setdefault(name, set()).update(word for word in words if word.startswith("--"))
    assert {"get", "next", "create"} <= options.keys()
    for name, flags in options.items():
        assert flags <= set(repo.grind("help", name).stdout.split())
