"""The rule about imports that `lint-imports` has no contract for."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count, and so do those that are only for types."""
    graph = grimp.build_graph("gitstate", "git_grind", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert set(TopologicalSorter(imports).static_order()) == graph.modules
