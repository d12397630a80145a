from contextlib import ExitStack

import pytest

from tests.support.remotes import Hub


@pytest.fixture
def make_hub(tmp_path, home):
    """Makes the remote, with a TASKS.md if one is given."""
    with ExitStack() as stack:
        yield lambda tasks="": stack.enter_context(Hub(tmp_path, tasks and {"TASKS.md": tasks}))
