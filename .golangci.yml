version: "2"
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - nolintlint
    - unconvert
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [dynonode]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
