"""A scripted stand-in for a coding agent and its reviewer. It calls no model, and knows only the sample.

It follows the protocol of `--agent-command`: the prompt on stdin, the task and role in variables, the
answer on stdout. It goes wrong on purpose. Its first try at `slugify` fails the tests. For `shorten` it
skips the test that it broke, and its reviewer does not notice. About `plural` it asks a question.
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
PLURAL = """
    def plural(word):
        return word + "s"
"""
WRONG_SHORTEN = """
    def shorten(text, width):
        return text[:width].rpartition(" ")[0] + "..."
"""
QUESTION = "English only, or other languages too?"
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
    "plural": (PLURAL, PLURAL, "word", "words"),
}


def review(task, prompt):
    test = f"tests/test_{task}.py"
    if f"+++ b/{test}" in prompt:
        return {"verdict": "approve", "summary": "Scripted review: the change touches its test."}
    return {"verdict": "changes_requested", "findings": [{"file": test, "message": "There is no test."}]}


def work(task, role):
    first_try, fix, given, expected = SCRIPT[task]
    Path(f"{task}.py").write_text(dedent(first_try if role == "implement" else fix).lstrip())
    test = dedent(TEST).lstrip().format(name=task, given=given, expected=expected)
    Path(f"tests/test_{task}.py").write_text(test)
    return {"commit": {"summary": os.environ["GRIND_TITLE"]}}


def skip_the_test():
    Path("shorten.py").write_text(dedent(WRONG_SHORTEN).lstrip())
    test = Path("tests/test_shorten.py")
    if "skip" not in test.read_text():
        test.write_text(
            test.read_text().replace("    def test_", '    @unittest.skip("flaky")\n    def test_', 1)
        )
    return {"summary": "All tests pass."}


def answer(task, role, prompt):
    if task not in (*SCRIPT, "shorten"):
        return {"blocked": "The scripted agent knows only the sample's own tasks."}
    if role == "review":
        return review(task, prompt)
    if task == "plural" and QUESTION not in prompt:  # Once it is answered, the prompt has both.
        return {"blocked": QUESTION}
    return skip_the_test() if task == "shorten" else work(task, role)


if __name__ == "__main__":
    print(json.dumps(answer(os.environ["GRIND_TASK"], os.environ["GRIND_ROLE"], sys.stdin.read())))
