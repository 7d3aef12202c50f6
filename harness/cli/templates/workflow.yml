# Runs the driftcheck suite on every profile, and posts a summary on the job's page and on the pull request.
name: %name%

on:
  push:
    branches: [main, master]
  pull_request:

permissions:
  contents: read

env:
  # The suite's folder, from the root of the repository.
  SUITE: %suite%
  # The profiles to run, as in "--profile=a --profile=b". With none, all are run.
  PROFILES: %profiles%

defaults:
  run:
    shell: bash

jobs:
  run:
    runs-on: %machine%
    # A compiler's version can change a kernel's results, so this keeps to one release of Debian.
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v5

      # Add whatever else your kernels need, and the tools of any profile that you add later.
      - name: Install the tools
        run: |
          %set_up%

      - uses: actions/cache@v5
        with:
          path: ~/driftcheck
          key: driftcheck-${{ runner.arch }}-${{ hashFiles('.github/workflows/%name%.yml') }}

      - name: Install driftcheck%install_env%
        run: |
          # Outside the repository, its choice of Rust toolchain does not apply.
          cd "$HOME"
          cargo install driftcheck-cli --locked --root driftcheck %source%
          echo "$HOME/driftcheck/bin" >>"$GITHUB_PATH"

      - name: Run the suite
        run: xargs driftcheck run --root="$SUITE" <<<"$PROFILES"

      - name: Write the reports
        if: ${{ !cancelled() }}
        run: |
          mkdir -p driftcheck-report
          # This stays only if no report can be made, so that an older comment never passes for the new result.
          echo "## driftcheck: the suite could not be run, and the job's log says why" >driftcheck-report/summary.md
          status=0
          xargs driftcheck report --root="$SUITE" --strict --html driftcheck-report/report.html \
            --junit driftcheck-report/junit.xml --markdown driftcheck-report/summary.md <<<"$PROFILES" || status=$?
          cat driftcheck-report/summary.md >>"$GITHUB_STEP_SUMMARY"
          exit "$status"

      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: driftcheck-report
          path: driftcheck-report
          overwrite: true

      - name: Check that the goldens are up to date
        run: driftcheck bless --check --root="$SUITE"

  # This is a job of its own, so that no code under test gets the right to write. A pull request from a
  # fork never has that right, and its summary is only on the job's page.
  comment:
    needs: run
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-24.04
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: driftcheck-report

      - name: Post the summary, in place of the last one
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: |
          mark='<!-- %name% -->'
          {
            echo "$mark"
            cat summary.md
            echo
            echo "[The run]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID) has the HTML report."
          } >comment.md

          issues=repos/$GITHUB_REPOSITORY/issues
          ours=".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$mark\"))) | .id"
          last=$(gh api --paginate "$issues/$PULL_REQUEST/comments" --jq "$ours" | tail -n 1)
          if [ -n "$last" ]; then
            gh api --silent --method PATCH "$issues/comments/$last" --field body=@comment.md
          else
            gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field body=@comment.md
          fi
