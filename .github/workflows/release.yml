# Pushing a tag such as v1.2.0 tests that commit, builds an archive for each
# platform with scripts/release.sh, and publishes the archives as a release.
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    name: build for ${{ matrix.platform }}
    strategy:
      matrix:
        include:
          - {platform: linux/amd64, runner: ubuntu-24.04}
          - {platform: linux/arm64, runner: ubuntu-24.04-arm}
          - {platform: darwin/arm64, runner: macos-15}
          - {platform: windows/amd64, runner: ubuntu-24.04}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: startsWith(matrix.platform, 'linux/')
        run: sudo apt-get update && sudo apt-get install -y --no-install-recommends libjpeg-dev
      - if: runner.os == 'macOS'
        run: brew install jpeg-turbo gnu-tar
      - if: matrix.platform == 'windows/amd64'
        run: . scripts/cross.sh && cross_install windows/amd64
      - run: scripts/release.sh ${{ matrix.platform }}
        env:
          VERSION: ${{ github.ref_name }}
      - uses: actions/upload-artifact@v5
        with:
          name: archive-${{ strategy.job-index }}
          path: dist/
          if-no-files-found: error

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
