name: Bundles

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        # A Linux bundle needs the glibc that it was built on, so the oldest image reaches the most users.
        system: [windows-latest, ubuntu-24.04, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      PYTHON: python
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: scripts/build
      - run: scripts/test tests/bundle
      - run: scripts/build --single-file
      - run: scripts/test tests/bundle --archive dist/scorelens-single-*[pz] -k "dropped or checksum"
      - uses: actions/upload-artifact@v7
        with:
          name: scorelens-${{ matrix.system }}
          path: dist/scorelens-*.*
      - run: scripts/test
