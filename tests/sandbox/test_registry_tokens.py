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


ADDRESS = "https://me:s3cret@example.com/kept"
BY_VARIABLE = {
    ".config/uv/uv.toml": "$XDG_CONFIG_HOME/uv/uv.toml",
    ".config/pnpm/rc": "$XDG_CONFIG_HOME/pnpm/rc",
    ".config/NuGet/NuGet.Config": "$XDG_CONFIG_HOME/NuGet/NuGet.Config",
    ".config/hex/hex.config": "$XDG_CONFIG_HOME/hex/hex.config",
    ".bunfig.toml": "$XDG_CONFIG_HOME/.bunfig.toml",
    ".config/pdm/config.toml": "$PDM_CONFIG_FILE",
    ".config/pypoetry/config.toml": "$POETRY_CONFIG_DIR/config.toml",
    ".pip/pip.conf": "$PIP_CONFIG_FILE",
    ".gradle/init.d/a.gradle": "$GRADLE_USER_HOME/init.d/a.gradle",
    ".gemrc": "$GEMRC",
}
LEFT_ALONE = {
    ".config/uv/other": "$XDG_CONFIG_HOME/uv/other",
    ".config/other/settings": "$XDG_CONFIG_HOME/other/settings",
    ".gradle/gradle.properties": "$GRADLE_USER_HOME/gradle.properties",
    ".gradle/init.d/b.gradle": "$GRADLE_USER_HOME/init.d/b.gradle",
    ".cargo/config.toml": "~/.cargo/config.toml",
}


def test_without_mounts_each_tool_is_led_to_a_copy(repo, home, monkeypatch):
    tokens = dict.fromkeys((*BY_VARIABLE, ".yarnrc", ".yarnrc.yml"), ADDRESS) | {
        ".condarc": "channels: [https://example.com/t/s3cret/a]",
        ".config/pypoetry/auth.toml": '[pypi-token]\na = "s3cret"',
        ".local/share/uv/credentials/credentials.toml": 'token = "s3cret"',
    }
    # Cargo fails on settings that it cannot read, so they stay in a project that uses it.
    for_cargo = {".cargo/config.toml": 'token = "kept"'}
    write(home, tokens | dict.fromkeys(LEFT_ALONE, "kept") | for_cargo)
    repo.commit({"TASKS.md": queue("a"), "tools/a/Cargo.toml": ""})
    for name in ("TG_ALLOW_WRITE", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "PIP_CONFIG_FILE", "UV_CONFIG_FILE"):
        monkeypatch.delenv(name, raising=False)
    files = " ".join((*(BY_VARIABLE | LEFT_ALONE).values(), *(f"~/{name}" for name in tokens)))
    look = f"--agent-command=grep -h -e 's3cre[t]' -e 'kep[t]' {files} > seen; true"

    repo.grind("run", "--sandbox=landlock", "--no-review", "--no-verify", "--setup=true", look)

    seen = repo.read("seen")
    assert "s3cret" not in seen and seen.count("kept") == len(BY_VARIABLE | LEFT_ALONE)
