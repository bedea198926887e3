  publish:
    name: Publish
    needs: [check, merge]
    runs-on: <% builder %>
    timeout-minutes: 60
    environment: release
    permissions:
      attestations: write # stores the provenance
      contents: write # makes the release
      id-token: write # signs the provenance
      packages: write # pushes the images
    defaults:
      run:
        working-directory: <% folder|quoted %>
    steps:
      - uses: <% action("checkout") %>
        with:
          # The notes list the commits since the last tag.
          fetch-depth: 0
          persist-credentials: false
      - uses: <% action("download-artifact") %>
        with:
          name: checked
          path: ${{ runner.temp }}
      - name: Unpack the release
        run: tar -xf "$RUNNER_TEMP/checked.tar" -C "$RUNNER_TEMP"
      # GitHub attests private repositories only on its Enterprise plan.
      - uses: <% action("attest-build-provenance") %>
        if: ${{ !github.event.repository.private }}
        with:
          subject-checksums: ${{ runner.temp }}/handover/dist/SHA256SUMS
      - name: Publish
        env:
          GITHUB_TOKEN: ${{ github.token }}
          REGISTRY: ${{ vars.TIERONE_REGISTRY }}
          TIERONE_REGISTRY_USER: ${{ vars.TIERONE_REGISTRY_USER || github.actor }}
          TIERONE_REGISTRY_PASSWORD: ${{ secrets.TIERONE_REGISTRY_PASSWORD }}
          TIERONE_SIGNING_KEY: ${{ secrets.TIERONE_SIGNING_KEY }}
          TIERONE_SIGNING_PASSWORD: ${{ secrets.TIERONE_SIGNING_PASSWORD }}
        run: |
          "$RUNNER_TEMP/handover/bin/tierone" publish --out "$RUNNER_TEMP/handover/dist" \
            --github "$GITHUB_REPOSITORY" ${REGISTRY:+--registry "$REGISTRY"}
