"""Which files decide what verification does."""

import re

_NAMES = (
    r"(GNUm|[Mm])akefile|.*\.mk|[Jj]ustfile|Taskfile\.ya?ml|CMakeLists\.txt",
    r"pyproject\.toml|setup\.(py|cfg)|conftest\.py|noxfile\.py|tox\.(ini|toml)|\.?pytest\.(ini|toml)|Pipfile",
    r"\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.coveragerc|pyrightconfig\.json|sitecustomize\.py",
    r"package\.json|pnpm-workspace\.yaml|\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml|turbo\.json|tsconfig.*\.json",
    r"(jest|vitest|vite|playwright|cypress|karma|ava|eslint)\.(config|conf|setup|workspace)\..*|biome\.jsonc?",
    r"\.(mocharc|eslintrc|nycrc|c8rc|lintstagedrc|commitlintrc).*|(lint-staged|commitlint)\.config\..*",
    r"Cargo\.toml|rust-toolchain(\.toml)?|\.?clippy\.toml|go\.(mod|work)|\.golangci\..*",
    r"\.pre-commit-config\.ya?ml|\.?lefthook.*|\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines\.yml|Jenkinsfile",
    r"\.worktreeinclude",
)
_FOLDERS = r"\.(github/(workflows|actions)|circleci|buildkite|ci|husky|githooks|cargo|grind)"
_DEFINING = re.compile(rf"(.*/)?({'|'.join(_NAMES)}|{_FOLDERS}/.*)")


def defines_verification(path: str) -> bool:
    return bool(_DEFINING.fullmatch(path))
