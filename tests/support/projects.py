"""The texts of a tiny Python project."""


def pyproject(*lines):
    """The manifest of a package named `answer`, with more lines for its `[project]` table."""
    build = '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n'
    project = '[project]\nname = "answer"\nversion = "1"\ndescription = ""'
    return "\n".join((build, project, *lines, ""))
