# Shared by git grind's hooks. Each runs in a shell of its own, with no stdin, and its exit code is ignored.

# A run logs what happens in its own worktrees.
[ -z "$GRIND_SLOT" ] || exit 0

# Starting git takes a fifth of a commit's time, so it is asked only when its files do not say.
git_dir=${GIT_DIR:-.git}
if [ -d "$git_dir/objects" ]; then
	state=$git_dir/grind
elif [ -f "$git_dir/commondir" ] && IFS= read -r common <"$git_dir/commondir" && [ "$common" = ../.. ]; then
	state=$git_dir/../../grind
else
	git_dir=$(git rev-parse --git-dir) && state=$(git rev-parse --git-common-dir)/grind || exit 0
fi
[ -d "$state" ] || exit 0

# grind SECONDS ARGUMENT...: runs git grind, and ends it after that long. It is heard only if it succeeds.
grind() {
	seconds=$1
	shift
	# An editor's PATH often lacks the folder that it was installed in.
	program=$(command -v git-grind) || program=${0%/*}/program
	[ -x "$program" ] || return
	# A file, because whoever reads git's output would wait for any process that held on to the pipe.
	output=$state/hook-output.$$
	{
		sleep "$seconds" &
		timer=$!
		(
			trap 'kill $!; exit 1' TERM
			"$program" "$@" >"$output" 2>&1 &
			wait $!
			code=$?
			kill $timer
			exit $code
		) &
		worker=$!
		wait $timer && kill $worker
		wait $worker
	} >/dev/null 2>&1
	code=$?
	[ $code -ne 0 ] || cat "$output" >&2
	rm -f "$output"
	return $code
}

# follow OLD: has git grind look at the commits in OLD..HEAD, if they concern a task.
follow() {
	IFS= read -r head <"$git_dir/HEAD"
	case $head in
	'ref: refs/heads/.invalid') branch=$(git symbolic-ref --quiet HEAD) || return ;; # Reftable.
	'ref: '*) branch=${head#ref: } ;;
	*) return ;; # Detached, as in the middle of a rebase.
	esac
	if is_watched "$branch" || brings_trailer "$1"; then
		grind 5 hooks follow
	fi
}

is_watched() {
	[ -s "$state/watched" ] || return
	while IFS= read -r line || [ -n "$line" ]; do
		[ "$line" != "$1" ] || return 0
	done <"$state/watched"
	return 1
}

brings_trailer() {
	[ -n "$(git rev-list --ignore-missing -1 --grep=Grind-Task: HEAD "^$1" -- 2>/dev/null)" ]
}
