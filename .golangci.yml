version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard: # the directions that docs/architecture.md states
      rules:
        product:
          files: ["!$test", "!**/internal/dev/**"]
          deny: [{pkg: asiai-proxy/internal/dev, desc: it is not part of the binary}]
        request-path:
          files: ["**/proxy/*.go", "**/internal/{pipeline,meter,dialect,engine,conversation,diagnose,recording,stack,store,report}/*.go", "!$test"]
          deny: [{pkg: asiai-proxy/bench, desc: a request's path knows no benchmark}]
        pipeline:
          files: ["**/internal/pipeline/*.go"]
          deny: [{pkg: asiai-proxy/proxy, desc: a request moves one way}]
        readers:
          files: ["**/internal/web/*.go", "**/bench/{result,sheet,workload,wording,history}/*.go", "!$test"]
          deny:
            - {pkg: asiai-proxy/bench$, desc: reading results needs no runner}
            - {pkg: asiai-proxy/bench/session, desc: reading results needs no runner}
        measuring-and-deciding:
          files: ["**/bench/*.go", "**/bench/{session,result}/*.go", "!$test"]
          deny: [{pkg: asiai-proxy/internal/report, desc: terminals and words come last}]
    misspell:
      mode: restricted # comments only: strings hold other people's spellings
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all, -QF*, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022] # the defaults, less an editor's refactorings
  exclusions:
    presets:
      - comments # a name that explains itself needs none
      - std-error-handling # Close, Flush, Remove and printing

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
