# For a project's .github/workflows/. Set the repository variable MLIRGUARD_SOURCE to what pip
# should install: a wheel, or git+URL@commit.
name: mlirguard
on: [pull_request]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.MLIRGUARD_SOURCE }}
      # Build your own opt tool here.
      - uses: actions/cache@v4
        with:
          path: .mlirguard-cache
          key: mlirguard-${{ github.sha }}
          restore-keys: mlirguard-
      - run: mlirguard gate --github --html mlirguard.html --junit mlirguard.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: mlirguard
          path: |
            mlirguard.html
            mlirguard.xml
