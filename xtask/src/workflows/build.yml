permissions: {}

jobs:
  build:
    name: Build
    runs-on: <% builder %>
    timeout-minutes: 120
    permissions:
      contents: read
    defaults:
      run:
        working-directory: <% folder|quoted %>
    env:
      # A pull request from a fork gets QEMU, never your own machines.
      TIERONE_RISCV64_RUNNER: ${{ (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository) && vars.TIERONE_RISCV64_RUNNER || '' }}
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
#% include "prepare"
      - name: Plan the checks
        id: plan
        run: |
          matrix=$("$RUNNER_TEMP/handover/bin/tierone" plan --github)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
      - name: Build for every target
        env:
          TIERONE_WORK_DIR: ${{ runner.temp }}/target/tierone
        run: |
          "$RUNNER_TEMP/handover/bin/tierone" release<% release_flags %> --out "$RUNNER_TEMP/handover/dist" \
            --bundles "$RUNNER_TEMP/bundles" --for-github
          tar -cf "$RUNNER_TEMP/built.tar" -C "$RUNNER_TEMP" handover
      - uses: <% action("upload-artifact") %>
        with:
          name: built
          path: ${{ runner.temp }}/built.tar
          overwrite: true
          retention-days: 7
      - uses: <% action("upload-artifact") %>
        with:
          name: bundles
          path: ${{ runner.temp }}/bundles
          overwrite: true
          retention-days: 7

  check:
    name: Check ${{ matrix.name }}
    needs: build
    if: ${{ needs.build.outputs.matrix != '{"include":[]}' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.build.outputs.matrix) }}
    runs-on: ${{ matrix.runs_on }}
    timeout-minutes: 120
    env:
      BUNDLE: ${{ matrix.bundle }}
      IMAGE: ${{ matrix.image }}
      RESULTS: results/${{ matrix.name }}.json
#% if has_shards
      SHARD: ${{ matrix.shard || '1/1' }}
#% endif
      TARGET: ${{ matrix.target }}
    steps:
      - uses: <% action("download-artifact") %>
        with:
          name: bundles
#% if cached
      - uses: <% action("cache") %>
        if: ${{ matrix.emulated }}
        with:
          path: ~/.cache/tierone
          key: check-${{ matrix.name }}
#% endif
      - name: Allow perf events
        if: ${{ matrix.disposable }}
        continue-on-error: true
        run: sudo sysctl --ignore --write kernel.perf_event_paranoid=1 kernel.kptr_restrict=0
      - name: Unpack the bundle
        run: tar -xzf "$BUNDLE.tar.gz"
      - name: Run the checks
        if: ${{ !matrix.image }}
        run: '"$BUNDLE/tierone" check --target "$TARGET"{% if has_shards %} --shard "$SHARD"{% endif %} --out "$RESULTS"'
      - name: Run the checks on a musl JVM
        if: ${{ matrix.image }}
        run: |
          docker run --rm --init --network none --cap-add PERFMON --volume "$PWD:/work" --workdir /work "$IMAGE" \
            "$BUNDLE/tierone" check --target "$TARGET" --out "$RESULTS"
      - uses: <% action("upload-artifact") %>
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.name }}
          path: results
          overwrite: true
          retention-days: 7

  merge:
    name: Merge the results
    needs: [build, check]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: <% builder %>
    timeout-minutes: 15
    steps:
      - uses: <% action("download-artifact") %>
        with:
          name: built
      - uses: <% action("download-artifact") %>
        with:
          pattern: results-*
          path: results
          merge-multiple: true
      - name: Merge
        run: |
          tar -xf built.tar
          mkdir -p results
          handover/bin/tierone merge results --out handover/dist
          tar -cf checked.tar handover
      - name: Report
        if: ${{ !cancelled() }}
        run: |
          handover/bin/tierone report handover/dist --format markdown >> "$GITHUB_STEP_SUMMARY"
          handover/bin/tierone report handover/dist --format junit > junit.xml
      - uses: <% action("upload-artifact") %>
        if: ${{ !cancelled() }}
        with:
          name: junit
          path: junit.xml
          overwrite: true
      - uses: <% action("upload-artifact") %>
        with:
          name: checked
          path: checked.tar
          overwrite: true
          retention-days: 7
