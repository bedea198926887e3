  test:
    name: Test the workspace
    runs-on: <% builder %>
    timeout-minutes: 120
    permissions:
      contents: read
    defaults:
      run:
        working-directory: <% folder|quoted %>
    steps:
#% include "prepare"
      - name: Test
        env:
          CARGO_TARGET_DIR: ${{ runner.temp }}/target
        run: '"$RUNNER_TEMP/handover/bin/tierone" test{% for target in tests %} --target <% target %>{% endfor %}'
