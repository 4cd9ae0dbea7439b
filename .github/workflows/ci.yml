name: CI

on:
  push:
  pull_request:
  # Weekly, to notice when upstream goes away or a new PyTorch breaks it.
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  patches:
    name: The patches apply
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: bash setup_upstream.sh --check

  tests:
    name: Lint and all tests, with upstream
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: bash setup_upstream.sh
      - run: bash .ci/run
