      - uses: %actions/checkout%
        with:
          # A build may ask `git describe` for its version.
          fetch-depth: 0
          persist-credentials: false
          submodules: recursive
      - uses: %actions/cache% # if cached
        with: # if cached
          path: | # if cached
            ~/.cache/tierone # if cached
            ~/.cargo/git # if cached
            ~/.cargo/registry # if cached
            ${{ runner.temp }}/target # if cached
          key: ${{ github.job }}-${{ hashFiles('**/Cargo.lock', '**/matrix.toml', '**/tierone.lock', '**/rust-toolchain*') }} # if cached
          restore-keys: ${{ github.job }}- # if cached
      - name: Set up the machine # if setup
        run: %setup% # if setup
      - name: Install Tierone
        env:
          CARGO_TARGET_DIR: ${{ runner.temp }}/target/install
          # The project may pin a Rust that is too old for Tierone.
          RUSTUP_TOOLCHAIN: stable
        run: %install%
      - name: Install the project's Rust
        run: rustup show active-toolchain || rustup toolchain install
