"""A scripted stand-in for a coding agent and its reviewer. It calls no model, and knows only the sample.

It follows the protocol of `--agent-command`: the prompt on stdin, the task and role in variables, the
answer on stdout. Its first try at `slugify` is wrong on purpose, to show a fix after failed verification.
"""

import json
import os
import sys
from pathlib import Path
from textwrap import dedent

WORDS = '''
    import re


    def words(text):
        """The runs of letters and digits, in lower case."""
        return re.findall(r"[a-z0-9]+", text.lower())
'''
WRONG_SLUGIFY = """
    def slugify(title):
        return title.lower().replace(" ", "-")
"""
SLUGIFY = """
    from words import words


    def slugify(title):
        return "-".join(words(title))
"""
INITIALS = """
    def initials(name):
        return "".join(part[0].upper() for part in name.split())
"""
TEST = """
    import unittest

    from {name} import {name}


    class Test(unittest.TestCase):
        def test_{name}(self):
            self.assertEqual({name}({given!r}), {expected!r})
"""
# By task: the first try, the fix, and an example for its test.
SCRIPT = {
    "words": (WORDS, WORDS, "Hello, World!", ["hello", "world"]),
    "slugify": (WRONG_SLUGIFY, SLUGIFY, "Hello, World!", "hello-world"),
    "initials": (INITIALS, INITIALS, "Ada King Lovelace", "AKL"),
}


def review(task, prompt):
    test = f"tests/test_{task}.py"
    if f"+++ b/{test}" in prompt:
        return {"verdict": "approve", "summary": "Scripted review: the change comes with a test."}
    return {"verdict": "changes_requested", "findings": [{"file": test, "message": "There is no test."}]}


def work(task, role):
    first_try, fix, given, expected = SCRIPT[task]
    Path(f"{task}.py").write_text(dedent(first_try if role == "implement" else fix).lstrip())
    test = dedent(TEST).lstrip().format(name=task, given=given, expected=expected)
    Path(f"tests/test_{task}.py").write_text(test)
    return {"commit": {"summary": os.environ["GRIND_TITLE"], "what": f"{task}(), by the scripted agent."}}


def answer(task, role, prompt):
    if task not in SCRIPT:
        return {"blocked": "The scripted agent knows only the sample's own tasks."}
    return review(task, prompt) if role == "review" else work(task, role)


if __name__ == "__main__":
    print(json.dumps(answer(os.environ["GRIND_TASK"], os.environ["GRIND_ROLE"], sys.stdin.read())))
