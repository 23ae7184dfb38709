name: ci

on: [push, pull_request]

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    # .ci/run installs Debian's packages, and so runs as root. The sanitizers need personality(2).
    container:
      image: python:3.11-bookworm
      options: --security-opt seccomp=unconfined
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - run: .ci/run
