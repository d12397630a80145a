"""Make: the targets that verify a project."""

import re

from gitstate.toolchains.manifests import read_text
from gitstate.toolchains.project import Project, matching

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # In make's own order.

_RULE = re.compile(r"^(?!\t)([^:=#\n]+)::?(?![:=])([^=#;\n]*)(?:[#;]|$)", re.MULTILINE)
_INCLUDE = re.compile(r"^[-s]?include[ \t]+([^#\n]+)", re.MULTILINE)
_VARIABLE = re.compile(r"^(\w+)[ \t]*[:?]?=(.*)", re.MULTILINE)
_DEMO = re.compile(r"(python3?|node|ruby|php|(go|cargo|deno) run) +(\./|--)?(examples?|demos?|samples?)\b")
_DEFINITION = re.compile(r"^define\s.*?^endef", re.MULTILINE | re.DOTALL)


def verifying_targets(project: Project) -> list[str]:
    targets = {target for rule in _RULE.finditer(makefile(project)) for target in rule[1].split()}
    if "verify" in targets:
        return ["verify"]
    return [target for target in ("build", "test" if "test" in targets else "check") if target in targets]


def command(project: Project, target: str) -> str:
    phony = [
        name for rule in _RULE.finditer(makefile(project)) if ".PHONY" in rule[1] for name in rule[2].split()
    ]
    # Beside a folder named `test`, a `test` target that is not phony is "up to date" and passes unrun.
    shadowed = target in project.names() and target not in phony
    return f"make -B {target}" if shadowed else f"make {target}"


def recipe(project: Project, target: str) -> str:
    """The commands of a target, after one that makes its prerequisites."""
    text = makefile(project)
    rules = (rule for rule in _RULE.finditer(text) if target in rule[1].split())
    bodies = ((rule[2], re.split(r"\n(?=[^\t\n#])", text[rule.end(2) :], maxsplit=1)[0]) for rule in rules)
    return "\n".join(f"make {prerequisites}\n{commands}" for prerequisites, commands in bodies)


def runs_one_program(project: Project, target: str) -> bool:
    """Whether the target only runs an example, or a program that make builds outside the tests' folder."""
    text = makefile(project)
    values = dict(_VARIABLE.findall(text))

    def expanded(words: str) -> str:
        return re.sub(r"\$[({](\w+)[)}]", lambda found: values.get(found[1], found[0]).strip(), words)

    lines = re.findall(r"(?m)^\t[@-]*(?!echo|#)(\w.*|\./.*)", expanded(recipe(project, target)))
    if len(lines) != 1 or re.search(r"\b(tests?/|pytest|unittest)", lines[0]):
        return False
    built = {name for rule in _RULE.finditer(text) for name in expanded(rule[1]).split()}
    program = lines[0].split()[0]
    return program.removeprefix("./") in built if program.startswith("./") else bool(_DEMO.match(lines[0]))


def makefile(project: Project) -> str:
    """The text of the makefile, and of the files that it includes by name."""
    text = next((read_text(project, name) for name in MAKEFILES if name in project.names()), "")
    included = matching(project, " ".join(_INCLUDE.findall(text)).split())
    text = "\n".join([text, *(read_text(project, path) for path in included)])
    return _DEFINITION.sub("", re.sub(r"\\\r?\n", " ", text))
