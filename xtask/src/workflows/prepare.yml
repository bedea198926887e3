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
            ~/.cache/tierone
            ~/.cargo/git
            ~/.cargo/registry
            ${{ runner.temp }}/target
          key: ${{ github.job }}-${{ hashFiles('**/Cargo.lock', '**/matrix.toml', '**/tierone.lock', '**/rust-toolchain*') }}
          restore-keys: ${{ github.job }}-
#% endif
#% if setup is not none
      - name: Set up the machine
        run: <% setup|quoted %>
#% endif
      - name: Install Tierone
        env:
          CARGO_TARGET_DIR: ${{ runner.temp }}/target/install
          # The project may pin a Rust that is too old for Tierone.
          RUSTUP_TOOLCHAIN: stable
        run: <% install|quoted %>
      - name: Install the project's Rust
        run: rustup show active-toolchain || rustup toolchain install
