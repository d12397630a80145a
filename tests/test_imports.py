"""The rule about imports that `lint-imports` has no contract for."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count, and so do those that are only for types."""
    graph = grimp.build_graph("gitstate", "git_grind", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_a_plain_run_loads_none_of_the_libraries_that_are_slow_to_import():
    code = "import git_grind.commands.run, gitstate.runner.launch as x; x._load_everything()"
    code += "; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "dulwich" in loaded and {"acp", "apprise", "httpx", "mcp", "starlette"}.isdisjoint(loaded)
