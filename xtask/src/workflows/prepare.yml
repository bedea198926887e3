      - uses: <% action("checkout") %>
        with:
          # A build may ask `git describe` for its version.
          fetch-depth: 0
          persist-credentials: false
          submodules: recursive
#% if cached
      - uses: <% action("cache") %>
        with:
          path: |
#% if not download
            ~/.cache/tierone
#% endif
#% if has_rust or not download
            ~/.cargo/git
            ~/.cargo/registry
#% endif
            ${{ runner.temp }}/target
          key: ${{ github.job }}-${{ hashFiles('**/Cargo.lock', '**/matrix.toml', '**/tierone.lock', '**/rust-toolchain*') }}
          restore-keys: ${{ github.job }}-
#% endif
#% if setup is not none
      - name: Set up the machine
        run: <% setup|quoted %>
#% endif
      - name: Install Tierone
#% if download
        uses: ./<% action_folder %>
        with:
          url: <% download.url|quoted %>
          sha256: <% download.sha256|quoted %>
          prefix: ${{ runner.temp }}/handover
          cache: '<% "true" if cached else "false" %>'
#% else
        env:
          CARGO_TARGET_DIR: ${{ runner.temp }}/target/install
          # The project may pin a Rust that is too old for Tierone.
          RUSTUP_TOOLCHAIN: stable
        run: <% install|quoted %>
#% endif
#% if has_rust or not download
      - name: Install the project's Rust
        run: rustup show active-toolchain || rustup toolchain install
#% endif
