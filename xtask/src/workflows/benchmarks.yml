<% header %>
name: <% title %>

on:
  pull_request:
    types: [opened, reopened, synchronize, labeled]

concurrency:
  group: <% group %>-${{ github.ref }}
  cancel-in-progress: true

permissions: {}

jobs:
  compare:
    name: Compare with the base
    if: ${{ contains(github.event.pull_request.labels.*.name, 'benchmark') }}
    runs-on: <% builder %>
    timeout-minutes: 240
    permissions:
      contents: read
    defaults:
      run:
        working-directory: <% folder|quoted %>
    steps:
#% include "prepare"
      - name: Count the base's instructions
        # The base may have no benchmarks yet, or one that this change mends.
        continue-on-error: true
        env:
          TIERONE_WORK_DIR: ${{ runner.temp }}/target/tierone
        run: |
          git checkout --recurse-submodules --detach "$GITHUB_SHA^"
          "$RUNNER_TEMP/handover/bin/tierone" bench --count --save "$RUNNER_TEMP/base.json"
      - name: Count those of the change, and compare
        env:
          TIERONE_WORK_DIR: ${{ runner.temp }}/target/tierone
        run: |
          git checkout --recurse-submodules --detach "$GITHUB_SHA"
          [ ! -e "$RUNNER_TEMP/base.json" ] || set -- --against "$RUNNER_TEMP/base.json"
          "$RUNNER_TEMP/handover/bin/tierone" bench --count "$@" --summary "$GITHUB_STEP_SUMMARY"
