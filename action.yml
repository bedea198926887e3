name: Install Tierone
description: Installs a release of Tierone that a checksum pins, puts it on PATH, and caches its tools.

inputs:
  url:
    description: The address of the folder that holds the release's install.sh and tarballs.
    required: true
  sha256:
    description: The SHA-256 of that install.sh, which pins the tarballs too.
    required: true
  prefix:
    description: The folder that gets bin/ and share/, which must stay side by side.
    default: ${{ runner.temp }}/tierone
  cache:
    description: Whether to keep compilers and emulators between runs. A release should trust no cache.
    default: ${{ github.ref_type != 'tag' }}

runs:
  using: composite
  steps:
    - name: Install Tierone
      shell: bash
      env:
        PREFIX: ${{ inputs.prefix }}
        SHA256: ${{ inputs.sha256 }}
        URL: ${{ inputs.url }}
      run: | # zizmor: ignore[github-env] only the caller's own prefix joins PATH
        fail() {
          echo "::error::$1"
          exit 1
        }
        [[ $SHA256 =~ ^[0-9a-fA-F]{64}$ ]] || fail "sha256 must be the 64 digits of install.sh in the release's SHA256SUMS"
        [[ ${URL,,} =~ ^https?://[^[:space:]]+$ ]] || fail "url must be the web address of a release of Tierone"
        folder=${URL%/install.sh}
        folder=${folder%/}
        scheme=${folder%%:*}
        folder=${scheme,,}:${folder#*:}
        script=$(mktemp -d "$RUNNER_TEMP/installer.XXXXXX")/install.sh
        curl -fsSL --globoff --retry 3 -o "$script" "$folder/install.sh" || fail "cannot fetch $folder/install.sh; check url"
        found=$(sha256sum <"$script")
        found=${found%% *}
        [[ $found == "${SHA256,,}" ]] ||
          fail "$folder/install.sh has the SHA-256 $found, not $SHA256, so it was not run; check that both name the same release"
        sh "$script" --from "$folder" --prefix "$PREFIX" tierone
        realpath -- "$PREFIX/bin" >>"$GITHUB_PATH"
    - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      if: ${{ inputs.cache == 'true' }}
      with:
        path: ~/.cache/tierone
        key: tierone-${{ runner.arch }}-${{ github.job }}-${{ inputs.sha256 }}-${{ hashFiles('**/matrix.toml', '**/tierone.lock', '**/rust-toolchain*') }}
        restore-keys: tierone-${{ runner.arch }}-${{ github.job }}-${{ inputs.sha256 }}-
