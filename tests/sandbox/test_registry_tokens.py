"""The tokens of build tools reach setup, and no session or check."""

import pytest

from tests.support.repo import queue
from tests.toolchains.projects import USERS_TOKENS, write

AS_TOOLS_FIND_THEM = (
    "${MAVEN_DEBUG_OPTS#*=}/.m2/settings.xml $GRADLE_USER_HOME/gradle.properties $BUNDLE_USER_CONFIG"
    " $DOTNET_CLI_HOME/.nuget/NuGet/NuGet.Config $COMPOSER_HOME/auth.json $HEX_HOME/hex.config"
    " $COMPOSER_HOME/config.json"
)


@pytest.mark.parametrize("mechanism", ["bubblewrap", "landlock"])
def test_tokens_reach_setup_alone_and_other_settings_reach_all(repo, home, monkeypatch, mechanism):
    write(home, USERS_TOKENS)
    repo.commit({"TASKS.md": queue("a"), ".gitignore": ".bundle\n"})
    repo.write({".bundle/config": USERS_TOKENS[".bundle/config"]})
    monkeypatch.delenv("TG_ALLOW_WRITE")
    for name in ("BUNDLE_GEMS__EXAMPLE__COM", "ORG_GRADLE_PROJECT_aToken", "NuGetPackageSourceCredentials_a"):
        monkeypatch.setenv(name, "s3cret")
    files = (*(f"~/{name}" for name in USERS_TOKENS), AS_TOOLS_FIND_THEM, f"{repo.path}/.bundle/config")
    look = f"{{ env; cat {' '.join(files)}; }} 2>&1"
    setup = " && ".join(f"grep -q s3cret ~/{name}" for name in USERS_TOKENS)
    flags = f"--setup={setup}", f"--verify-command=! {look} | grep 's3cre[t]'", f"--sandbox={mechanism}"

    repo.grind(
        "run", *flags, "--no-review", f"--agent-command={look} | grep -e 's3cre[t]' -e 'kep[t]' > seen"
    )

    seen = repo.read("seen")
    assert "s3cret" not in seen
    for kept in (
        "<id>kept",
        "${env.kept}",
        "a=kept",
        'value="kept"',
        'PG: "kept"',
        '<<"kept">>',
        'dir": "kept"',
    ):
        assert kept in seen
