# Runs the study, and fails unless the checker verifies it. See docs/gating.md.
name: study

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  DATA: data # a folder with higal.*, malt90.*, allwise.* and neowise.*

jobs:
  study:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - name: Install
        run: python -m pip install --constraint requirements/run.txt .
      - name: Run
        id: run
        run: viewrank run "$DATA"
      - name: Check
        # A failed run is checked too, so that it gets a receipt and a report.
        if: ${{ !cancelled() && steps.run.outcome != 'skipped' }}
        run: >-
          viewrank-check --data "$DATA"
          --require real-data,raw-inputs,frozen-study,both-studies
          --junit out/junit.xml
      - name: Keep the attempt and its receipt
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: study
          path: |
            out/runs
            out/receipts
            out/junit.xml
