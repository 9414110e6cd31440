name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        targets:
          - test
          - lint lint-deploy test-operator
          - test-deploy ENGINE=host
          - dist
          # This builds the last release, records it afresh, and upgrades from that.
          - pin-release test PACKAGES=./integration TESTFLAGS=-run=Release
    defaults:
      run:
        shell: bash -leo pipefail {0} # a login shell has micromamba's environment
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # pin-release needs the release's commit
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: tools
          create-args: golangci-lint=2
      - name: Allow user namespaces, which the test of a full disk needs
        if: matrix.targets == 'test'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make ${{ matrix.targets }}
