"""Tiny projects, and a slot to run the detected commands in."""

import json
import os
import subprocess

from gitstate.toolchains import Folder, detect_setup, detect_verification, slot_environment

PYTEST_TEST = "from answer import VALUE\n\ndef test_value():\n    assert VALUE == 42\n"
UNITTEST_TEST = """\
import unittest
from answer import VALUE

class AnswerTest(unittest.TestCase):
    def test_value(self):
        self.assertEqual(VALUE, 42)
"""


def write(root, files):
    """Writes text as it is and anything else as JSON."""
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return Folder(root)


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


class Slot:
    def __init__(self, root, files, *programs, checkouts=(), **variables):
        self.root = root
        self.project = write(root, files)
        path = os.pathsep.join([*map(str, programs), os.environ["PATH"]])
        self.environ = slot_environment({**os.environ, "PATH": path, **variables}, root, checkouts)

    def run(self, command):
        return subprocess.run(
            ["sh", "-c", command],
            cwd=self.root,
            env=self.environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )

    def output(self, command):
        result = self.run(command)
        assert result.returncode == 0, f"{command}\n{result.stdout}"
        return result.stdout

    def set_up(self):
        self.output(detect_setup(self.project, self.environ["PATH"]))

    def assert_passes(self):
        command = detect_verification(self.project)
        assert command
        self.output(command)

    def assert_fails(self, saying):
        result = self.run(detect_verification(self.project))
        assert result.returncode != 0
        assert saying in result.stdout

    def edit(self, files):
        write(self.root, files)


USERS_TOKENS = {
    ".m2/settings.xml": """<settings><!-- A <password> goes below. --><servers>
        <server><id>kept</id><username>me</username><password>s3cret</password></server>
        <server><id>b</id><password>${env.kept}</password><configuration><httpHeaders><property>
        <name>Private-Token</name><value>s3cret</value></property></httpHeaders></configuration></server>
        </servers><profiles><profile><id>p</id><properties><gpg.passphrase>s3cret</gpg.passphrase>
        </properties></profile></profiles></settings>""",
    ".gradle/gradle.properties": "gpr.key=s3cret\nsigningKey=a\\\n  s3cret\nrepoPassword : s3cret\na=kept\n",
    ".nuget/NuGet/NuGet.Config": """<configuration><packageSourceCredentials><a>
        <add key="Username" value="me" /><add key="ClearTextPassword" value="s3cret" />
        </a></packageSourceCredentials>
        <config><add key="a" value="kept" /></config></configuration>""",
    ".bundle/config": '---\nBUNDLE_GEMS__EXAMPLE__COM: "me:s3cret"\nBUNDLE_BUILD__PG: "kept"\n',
    ".composer/auth.json": '{"bearer": {"example.com": "s3cret"}}',
    ".composer/config.json": r"""{"config": {"github-oauth": {"a": "s3cret"}, "bin-dir": "kept"},
        "repositories": [{"url": "https:\/\/me:s3cret@example.com",
        "options": {"http": {"header": ["A: s3cret"]}}}]}""",
    ".hex/hex.config": """{'$write_key',<<"s3cret">>}.
        {'$repos',#{<<"hexpm:a">> => #{auth_key => <<"s3cret">>, public_key => <<"kept">>}}}.""",
}
"""Settings under HOME. In each, "s3cret" is a token, and "kept" a setting that every process needs."""
