  bench:
    name: Count instructions
    runs-on: <% builder %>
    timeout-minutes: 240
    permissions:
      contents: read
    defaults:
      run:
        working-directory: <% folder|quoted %>
    env:
      TIERONE_RISCV64_RUNNER: ${{ vars.TIERONE_RISCV64_RUNNER }}
    outputs:
      matrix: ${{ steps.bundles.outputs.matrix }}
    steps:
#% include "prepare"
      - name: Build the benchmarks' bundles
        id: bundles
        env:
          TIERONE_WORK_DIR: ${{ runner.temp }}/target/tierone
        run: |
          matrix=$("$RUNNER_TEMP/handover/bin/tierone" bench --bundles "$RUNNER_TEMP/bench" --for-github)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
          tar -cf "$RUNNER_TEMP/bench/tierone.tar" -C "$RUNNER_TEMP" handover
      - uses: <% action("upload-artifact") %>
        with:
          name: bench-bundles
          path: ${{ runner.temp }}/bench
          overwrite: true
          retention-days: 7
      - name: Count
        env:
          TIERONE_WORK_DIR: ${{ runner.temp }}/target/tierone
        run: '"$RUNNER_TEMP/handover/bin/tierone" bench --count --save "$RUNNER_TEMP/measured/counts.json"'
      - uses: <% action("upload-artifact") %>
        if: ${{ !cancelled() }}
        with:
          name: measured-counts
          path: ${{ runner.temp }}/measured
          overwrite: true
          retention-days: 7

  bench-time:
    name: Time on ${{ matrix.name }}
    needs: bench
    if: ${{ !cancelled() && needs.bench.outputs.matrix && needs.bench.outputs.matrix != '{"include":[]}' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.bench.outputs.matrix) }}
    runs-on: ${{ matrix.runs_on }}
    timeout-minutes: 240
    env:
      BUNDLE: ${{ matrix.bundle }}
    steps:
      - uses: <% action("download-artifact") %>
        with:
          name: bench-bundles
      - name: Time
        run: |
          tar -xzf "$BUNDLE.tar.gz"
          "$BUNDLE/tierone" bench --save "measured/$BUNDLE.json"
      - uses: <% action("upload-artifact") %>
        if: ${{ !cancelled() }}
        with:
          name: measured-${{ matrix.name }}
          path: measured
          overwrite: true
          retention-days: 7

  bench-history:
    name: Keep the benchmarks' history
    needs: [bench, bench-time]
    if: ${{ !cancelled() && needs.bench.outputs.matrix }}
    runs-on: <% builder %>
    timeout-minutes: 15
    steps:
      - uses: <% action("download-artifact") %>
        with:
          name: bench-bundles
      - uses: <% action("download-artifact") %>
        with:
          pattern: measured-*
          path: measured
          merge-multiple: true
      - uses: <% action("cache") %>
        with:
          path: benchmarks/history.jsonl
          key: bench-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: bench-history-
      - name: Report
        run: |
          tar -xf tierone.tar
          handover/bin/tierone bench --from measured/*.json --save benchmarks/results.json \
            --history benchmarks/history.jsonl --page benchmarks/index.html \
            --github-benchmark benchmarks --summary "$GITHUB_STEP_SUMMARY"
      - uses: <% action("upload-artifact") %>
        with:
          name: benchmarks
          path: benchmarks
          overwrite: true
