"""Completion: each shell's script hands the words typed so far to `candidates`."""

import re

import click
from click.shell_completion import CompletionItem, ShellComplete

from git_grind.group import grind
from git_grind.terminal import line

_MOST = 500

# Git's own completion, in each shell, looks for these names.
SCRIPTS = {
    "bash": r"""_git_grind() {
    local typed=("${words[@]:${__git_cmd_idx:-1}+1:cword-${__git_cmd_idx:-1}}") answer
    COMPREPLY=()
    while IFS= read -r answer; do
        printf -v answer '%q ' "$answer"
        COMPREPLY+=("$answer")
    done < <(git "${__git_C_args[@]}" grind completion bash "${typed[@]/#/--word=}" 2>/dev/null)
}""",
    "zsh": r"""_git-grind() {
    local -a typed answers
    typed=("${(@Q)words[2,CURRENT]}")
    local folder=${opt_args[-C]:-.}
    answers=(${(f)"$(git -C ${(Q)${~folder}} grind completion zsh "${(@)typed/#/--word=}" 2>/dev/null)"})
    compset -P '--[^=]#='
    _describe -t git-grind 'git grind' answers || _files
}
compdef _git-grind git-grind""",
    "fish": r"""function __git_grind_complete
    set -l typed (commandline -opc)
    set -l current (commandline -ct)
    set -l folder .
    test "$typed[2]" = -C; and set folder (string replace -r '^~' $HOME -- $typed[3])
    set -e typed[1..(contains -i -- grind $typed; or echo 1)]
    set -l answers (git -C $folder grind completion fish --word=$typed --word="$current" 2>/dev/null)
    set -q answers[1]; and printf '%s\n' $answers; or __fish_complete_path "$current"
end
complete -c git -f -n '__fish_seen_subcommand_from grind' -a '(__git_grind_complete)'
complete -c git-grind -f -a '(__git_grind_complete)'""",
}


def candidates(shell: str, words: list[str]) -> list[str]:
    """Lines in the shell's own form, for the last of the words after `git grind`."""
    *before, current = words
    ctx = click.Context(grind, info_name="git grind", resilient_parsing=True, **grind.context_settings)
    command: click.Command = grind
    while before and isinstance(command, click.Group):
        _, found, before = command.resolve_command(ctx, before)
        if found is None:
            return []
        command = found
    for parameter in command.params:
        names = re.findall(r"[A-Z]+", parameter.metavar or "")
        if {"ID", "TASK"}.intersection(names) or parameter.name == "blocked_by":
            parameter.type = _TaskId(finished_too=command.name in ("reopen", "report", "log"))
        elif "REPO" in names or parameter.name == "repo":
            parameter.type = _RepoName()
    items = ShellComplete(command, dict(grind.context_settings), "git grind", "").get_completions(
        before, current
    )
    option = "".join(re.findall(r"^--[^=]+=", current))
    return [_written(shell, item, option) for item in items if item.type == "plain"]


def _written(shell: str, item: CompletionItem, option: str) -> str:
    value, help = line(item.value), line(item.help or "", 70)
    if shell == "zsh":
        return re.sub(r"[\\:]", r"\\\g<0>", value) + (f":{help}" if help else "")
    return f"{option}{value}\t{help}" if shell == "fish" else value


class _TaskId(click.types.StringParamType):
    def __init__(self, *, finished_too: bool) -> None:
        self._finished_too = finished_too

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        from git_grind.opening import on_board
        from gitstate.actions.workspace import Workspace
        from gitstate.store.statistics import with_id_prefix

        def routine(workspace: Workspace) -> list[CompletionItem]:
            tasks = with_id_prefix(workspace.store.database, incomplete, _MOST)
            still_open = [] if self._finished_too else [task for task in tasks if task.is_open]
            return [CompletionItem(task.id, help=task.definition.title) for task in still_open or tasks]

        return on_board(routine)


class _RepoName(click.types.StringParamType):
    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        from gitstate.actions.repos import registered

        return [
            CompletionItem(x.name, help=str(x.path)) for x in registered() if x.name.startswith(incomplete)
        ]
