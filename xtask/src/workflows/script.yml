  nightly:
    name: Run the nightly script
    runs-on: <% builder %>
    # The longest that GitHub's machines allow.
    timeout-minutes: 360
    permissions:
      contents: read
    defaults:
      run:
        working-directory: <% folder|quoted %>
    steps:
#% include "prepare"
#% if not download
      - name: Put Tierone on PATH
        run: echo "$RUNNER_TEMP/handover/bin" >> "$GITHUB_PATH"
#% endif
      - name: Run the script
        run: <% nightly|quoted %>
