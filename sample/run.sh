#!/bin/sh
# Grinds a copy of the sample project with the scripted agent. Usage: run.sh VIRTUALENV_BIN [RUN_FLAG...]
set -eu
bin=$1
shift
sample=$(cd "$(dirname "$0")" && pwd)
place=$(mktemp -d "${TMPDIR:-/tmp}/git-grind-sample.XXXXXX")

# The sample has a home of its own, so that it neither needs nor touches your configuration, keys or hooks.
for name in $(env | sed -nE 's/^((GIT|TG|DVB|TAO|XDG)_[A-Za-z0-9_]*)=.*/\1/p'); do unset "$name"; done
mkdir "$place/home" "$place/bin"
ln -s "$bin/git-grind" "$place/bin/git-grind"
ln -s "$("$bin/python" -c 'import os, sys; print(os.path.realpath(sys.executable))')" "$place/bin/python3"
export HOME="$place/home" PATH="$place/bin:$PATH" GIT_CONFIG_NOSYSTEM=1

cp -R "$sample/project" "$place/project"
cp "$sample/scripted_agent.py" "$place"
cd "$place/project"
mv TASKS.sample.md TASKS.md
git init --quiet --initial-branch=main
git config user.name "Sample User"
git config user.email sample@example.com
git config grind.agentCommand "python3 '$place/scripted_agent.py'"
git config grind.model scripted
git add .
git commit --quiet --message "Start a text library"

# The sample's agent is our own script, so it is safe to run on a machine where no sandbox works.
if git grind run --dry-run "$@" 2>&1 | grep -q 'sandbox none works here'; then
    echo "No sandbox works here, so the sample runs without one. A real run would refuse; see: git grind doctor"
    git config grind.sandbox off
fi

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}
echo "The agent and the reviewer here are scripted (sample/scripted_agent.py). No model is called."
show cat TASKS.md
show git grind run "$@"
show git --no-pager log --notes=grind
printf '\nThe project is in %s. To look around:\n' "$PWD"
printf "  cd '%s' && HOME='%s' '%s' list --all\n" "$PWD" "$HOME" "$bin/git-grind"
