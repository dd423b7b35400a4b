# For .github/workflows/. The reviewer is built from the base branch, so that a change cannot alter its own judge.
name: review
on: pull_request
permissions:
  contents: read
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go build -o "$RUNNER_TEMP/review" ./examples/ci
      - shell: bash # with pipefail
        run: git diff "HEAD...$CHANGE" | "$RUNNER_TEMP/review"
        env:
          CHANGE: ${{ github.event.pull_request.head.sha }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
