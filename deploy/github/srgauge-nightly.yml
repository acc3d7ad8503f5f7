# Copy to .github/workflows in your model's repository, beside a copy of workflows/nightly.toml.
# Set the repository variable SRGAUGE_SOURCE to srgauge's git URL, and commit the accepted baseline.
name: srgauge regression check

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: srgauge-nightly

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install srgauge
        env:
          SOURCE: ${{ vars.SRGAUGE_SOURCE }}
        run: pip install "srgauge[s3] @ git+$SOURCE"
      # The history lives in the cache, which GitHub clears after a week without use. Each night's artifact has a copy.
      - uses: actions/cache/restore@v4
        with:
          path: workflows/out/history.parquet
          key: srgauge-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: srgauge-history-
      # Run your model here, so that it writes the reconstructions that the job file names.
      # Keep those out of the repository: a checkout would make old ones look new.
      - name: Score and check
        run: srgauge run workflows/nightly.toml --max-age 20h
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() && hashFiles('workflows/out/history.parquet') != '' }}
        with:
          path: workflows/out/history.parquet
          key: srgauge-history-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the verdict
        if: ${{ !cancelled() && hashFiles('workflows/out/verdict.md') != '' }}
        run: cat workflows/out/verdict.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: srgauge-report
          path: |
            workflows/out/nightly.html
            workflows/out/verdict.xml
            workflows/out/history.parquet
