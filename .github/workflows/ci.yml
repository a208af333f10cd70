name: CI

on:
  push:
    branches: [main]
  pull_request:
  # Packages and base images change even when the pages do not. This run tries the newest.
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

# Of two runs that wait in one group, the older is dropped. The weekly run must not drop a push's.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}-${{ github.event_name == 'schedule' }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/prepare-lab
      - run: ./nox -s full -- tests
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: failures-tests
          path: .cache/failures
          include-hidden-files: true

  pythons:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - if: matrix.python == '3.10'
        run: ./nox -s package
      - if: matrix.python != '3.10'
        run: ./nox -s tests -- -m "not lab"

  site:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      clusters: ${{ steps.clusters.outputs.names }}
    steps:
      - uses: actions/checkout@v7
      - run: ./nox -s evidence docs
        env:
          SITE_URL: ${{ vars.SITE_URL }}
          EDIT_URL: ${{ github.server_url }}/${{ github.repository }}/edit/main/{path}#L{line}
      - id: clusters
        name: List the handbooks
        run: |
          names=$(.nox/docs/bin/hpcguide site verify --list)
          echo "names=$names" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  blocks:
    needs: site
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        cluster: ${{ fromJSON(needs.site.outputs.clusters) }}
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/prepare-lab
      - name: Try the newest versions of the lab's packages
        if: github.event_name == 'schedule'
        run: |
          ./nox -s lock
          git diff
      # New versions make all evidence stale, so the weekly run has none to compare with.
      - run: ./nox -s full -- "$CLUSTER" "$MODE"
        env:
          MODE: ${{ github.event_name == 'schedule' && '--write' || '--check' }}
          CLUSTER: ${{ matrix.cluster }}
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: failures-${{ matrix.cluster }}
          path: .cache/failures
          include-hidden-files: true

  publish:
    needs: [checks, pythons, site, blocks]
    # The weekly run tests versions that are not the committed ones.
    if: >-
      github.ref == 'refs/heads/main'
      && github.event_name != 'pull_request' && github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 15 # Above the 10 after which deploy-pages cancels its own deployment.
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
