# A tag such as v1.2.3 makes a GitHub release and pushes the image. A run by hand builds the same
# files and publishes nothing. Nothing goes to PyPI, crates.io or the MCP registry.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      fail-fast: false
      # Each is built on its own platform, so that it can be run before it is packed.
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu, archive: tar.gz, image: amd64 }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, archive: tar.gz, image: arm64 }
          - { os: macos-15-intel, target: x86_64-apple-darwin, archive: tar.gz }
          - { os: macos-15, target: aarch64-apple-darwin, archive: tar.gz }
          - { os: windows-2025, target: x86_64-pc-windows-msvc, archive: zip }
          - { os: windows-11-arm, target: aarch64-pc-windows-msvc, archive: zip }
    runs-on: ${{ matrix.os }}
    env:
      BINARY: target/${{ matrix.target }}/release/arcane-mcp${{ startsWith(matrix.os, 'windows') && '.exe' || '' }}
      NAME: dist/arcane-mcp-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Need no Visual C++ runtime
        if: runner.os == 'Windows'
        run: echo "RUSTFLAGS=-C target-feature=+crt-static" >>"$GITHUB_ENV"
      - name: Build the binary and its wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out wheels
      - name: Run it
        run: '"$BINARY" --demo call fleet.overview'
      - name: Pack it
        run: |
          packaging/archive.sh "$BINARY" "$NAME.${{ matrix.archive }}"
          packaging/bundle.sh "$BINARY" "$NAME.mcpb"
          cp wheels/*.whl dist
      - name: Gather the image's files
        if: matrix.image
        run: packaging/image-files.sh "$BINARY" dist/image-${{ matrix.image }}.tar
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  publish:
    if: github.event_name == 'push'
    needs: [ci, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Name the release
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "SERVER=io.github.$GITHUB_REPOSITORY_OWNER/arcane-mcp"
            echo "SOURCE=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          } >>"$GITHUB_ENV"
      - name: Check the tag against Cargo.toml and the changelog
        run: |
          awk -v version="$VERSION" '/^## / { inside = $2 == version; next } inside' CHANGELOG.md >notes.md
          grep -qxF "version = \"$VERSION\"" Cargo.toml || { echo "Cargo.toml is not at $VERSION"; exit 1; }
          grep -q . notes.md || { echo "CHANGELOG.md has no section for $VERSION"; exit 1; }
      - name: Fill in server.json
        run: |
          jq '.name = env.SERVER | .version = env.VERSION | .repository.url = env.SOURCE
            | .packages[0].identifier = "\(env.IMAGE):\(env.VERSION)"' server.json >dist/server.json
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Push the image
        # The MCP registry accepts an image only if this label names the server.
        run: |
          docker buildx build --push --platform linux/amd64,linux/arm64 --build-arg FILES=prebuilt \
            --label "io.modelcontextprotocol.server.name=$SERVER" \
            --label "org.opencontainers.image.source=$SOURCE" \
            --label "org.opencontainers.image.version=$VERSION" \
            --tag "$IMAGE:$VERSION" --tag "$IMAGE:latest" .
      - name: Make the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          rm image-*.tar
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file ../notes.md ./* ../SHA256SUMS
