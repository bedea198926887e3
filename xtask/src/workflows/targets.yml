<% header %>
name: <% title %>
on:
  pull_request:
  push:
    branches: [main, master]
permissions:
  contents: read
jobs:
  test:
    name: Build and test on each target
    runs-on: <% builder %>
    timeout-minutes: 120
    defaults:
      run:
        working-directory: <% folder|quoted %>
    steps:
#% include "prepare"
      - name: Test
        env:
          TIERONE_WORK_DIR: ${{ runner.temp }}/target/tierone
        run: '"$RUNNER_TEMP/handover/bin/tierone" test'
