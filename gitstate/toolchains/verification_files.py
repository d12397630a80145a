"""Which files decide what verification does."""

import re

_NAMES = (
    r"(GNUm|[Mm])akefile|.*\.mk|\.?[Jj]ustfile|[Tt]askfile(\.dist)?\.ya?ml|\.?mise\.toml",
    r"CMakeLists\.txt|CMakePresets\.json|pom\.xml|(build|settings)\.gradle(\.kts)?|gradle\.properties|mvnw|gradlew",
    r"Gemfile|Rakefile|\.rspec|\.rubocop\.yml|composer\.json|(phpunit|phpstan|psalm)\.[\w.]*(xml|neon|dist)",
    r".*\.(slnx?|(cs|fs|vb)proj|runsettings)|Directory\.Build\.(props|targets)|mix\.exs|deno\.jsonc?",
    r"pyproject\.toml|setup\.(py|cfg)|conftest\.py|noxfile\.py|tox\.(ini|toml)|\.?pytest\.(ini|toml)|Pipfile",
    r"\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.coveragerc|pyrightconfig\.json|sitecustomize\.py",
    r"package\.json|pnpm-workspace\.yaml|\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml|turbo\.json|tsconfig.*\.json",
    r"(jest|vitest|vite|playwright|cypress|karma|ava|eslint)\.(config|conf|setup|workspace)\..*|biome\.jsonc?",
    r"\.(mocharc|eslintrc|nycrc|c8rc|lintstagedrc|commitlintrc).*|(lint-staged|commitlint)\.config\..*",
    r"Package\.swift",
    r"Cargo\.toml|rust-toolchain(\.toml)?|\.?clippy\.toml|go\.(mod|work)|\.golangci\..*",
    r"\.pre-commit-config\.ya?ml|\.?lefthook.*|\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines\.yml|Jenkinsfile",
    r"\.worktreeinclude",
)
_FOLDERS = (
    r"\.(github/(workflows|actions)|circleci|buildkite|ci|husky|githooks|cargo|grind|mvn)|\.?mise[/-]tasks"
)
_DEFINING = re.compile(rf"(.*/)?({'|'.join(_NAMES)}|({_FOLDERS})/.*)")


def defines_verification(path: str) -> bool:
    return bool(_DEFINING.fullmatch(path))
