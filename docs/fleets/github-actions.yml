# Four runners drain this repository's queue each night. Copy it to .github/workflows/grind.yml.
# Variable: GIT_GRIND_URL, a git URL to install git grind from.
# Secrets: GRIND_KEY, the fleet's private key, and your agent's own.
name: grind

on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:

permissions:
  contents: write

jobs:
  grind:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        runner: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Install
        env:
          GIT_GRIND_URL: ${{ vars.GIT_GRIND_URL }}
        run: |
          pipx install "git+$GIT_GRIND_URL"
          npm install --global @anthropic-ai/claude-code
      - name: Join the queue
        env:
          GRIND_KEY: ${{ secrets.GRIND_KEY }}
        run: |
          export TG_KEY_FILE="$RUNNER_TEMP/grind-key"
          (umask 077 && printf '%s\n' "$GRIND_KEY" > "$TG_KEY_FILE")
          git config grind.keyFile "$TG_KEY_FILE"
          git config user.name "git grind"
          git config user.email "grind@example.com"
          git grind init --remote origin --no-hooks
      - name: Run
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: exec git-grind run 5 --jobs 2 --land push
