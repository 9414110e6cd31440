version: "2"

run:
  timeout: 10m
  build-tags: [soak, clusters, pin]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      check-type-assertions: true
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: file-length-limit
          arguments: [{max: 500}]
        - name: exported
          disabled: true
  exclusions:
    rules:
      # A deferred Close is for what was only read, or has failed already. Any other must be checked.
      - linters: [errcheck]
        source: '^\s*defer .*\.(Close|Remove|RemoveAll)\('

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [tailrace]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
