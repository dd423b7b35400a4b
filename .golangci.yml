version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, intrange, misspell, modernize, nilnesserr, nolintlint, rowserrcheck, unconvert, unparam, usestdlibvars, usetesting]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tau/tau]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-serial-runners: true
