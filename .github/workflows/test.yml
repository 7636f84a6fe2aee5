# The real models and photos in ../shared are not in the repository, so the tests
# that need them are skipped here. Those that use Hugging Face's models do run.
name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  linux:
    name: lint and test on Linux amd64
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: .ci/run --allow-skips
      - run: .ci/hub # which fails if it cannot reach the hub

  other:
    name: build and test on ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: Linux arm64
            runner: ubuntu-24.04-arm
            install: sudo apt-get update && sudo apt-get install -y --no-install-recommends libjpeg-dev ffmpeg
          - name: macOS arm64
            runner: macos-15
            install: brew install jpeg-turbo ffmpeg
          - name: Windows amd64
            runner: windows-2025
            install: choco install -y ffmpeg
            tags: nolibjpeg
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      CGO_ENABLED: "1"
      GOFLAGS: -tags=${{ matrix.tags }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-python@v6 # ortrun fetches ONNX Runtime with pip
        with:
          python-version: "3.12"
      - run: ${{ matrix.install }}
      - run: go vet ./...
      - name: Run the demo
        run: go run ./cmd/ortrun infer -m demo testdata/photos/shapes.jpg --expect circle==2
      - run: go test -timeout 30m ./...
