version: "2"

linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, forbidigo, gocritic, intrange, modernize, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^testing\.\w+\.Skip(f|Now)?$
          msg: call testenv.Lacks, which strict mode turns into a failure, or testenv.NotApplicable
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: internal/base/testenv/
        linters: [forbidigo]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [ortrun]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
