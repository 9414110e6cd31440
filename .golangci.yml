version: "2"

run:
  build-tags: [soak, clusters, pin, bugs]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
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
    depguard:
      rules:
        # Each top-level folder knows nothing of what is denied to it here. Tests may import what they need.
        binlog:
          list-mode: lax
          files: ["**/binlog/**", "!$test"]
          deny:
            - {pkg: tailrace/indexer, desc: the stages meet only in the queue and in internal/pipeline}
            - {pkg: tailrace/lagmon, desc: the stages meet only in the queue and in internal/pipeline}
            - {pkg: tailrace/internal/pipeline, desc: only the command line imports the supervisor}
        indexer:
          list-mode: lax
          files: ["**/indexer/**", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: the stages meet only in the queue and in internal/pipeline}
            - {pkg: tailrace/lagmon, desc: the stages meet only in the queue and in internal/pipeline}
            - {pkg: tailrace/internal/pipeline, desc: only the command line imports the supervisor}
        lagmon:
          list-mode: lax
          files: ["**/lagmon/**", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: the monitor sees the stages only through lagmon.Pipeline}
            - {pkg: tailrace/indexer, desc: the monitor sees the stages only through lagmon.Pipeline}
            - {pkg: tailrace/queue, desc: the monitor sees the stages only through lagmon.Pipeline}
            - {pkg: tailrace/internal/pipeline, desc: only the command line imports the supervisor}
        queue:
          list-mode: lax
          files: ["**/queue/**", "!$test"]
          deny:
            - {pkg: tailrace/, desc: the queue imports nothing else of Tailrace but the disk, the secrets and the strategies}
          allow: [
            tailrace/queue, tailrace/internal/disk, tailrace/internal/secret, tailrace/internal/strategy
          ]
        shared:
          list-mode: lax
          files: ["**/internal/{alter,awslogin,cause,change,config,disk,estimate,explanation,finding,forecast,jsontext,pace,schema,secret,sqlplan,sqltext,stored,strategy}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: what the stages share lies below them}
            - {pkg: tailrace/indexer, desc: what the stages share lies below them}
            - {pkg: tailrace/lagmon, desc: what the stages share lies below them}
            - {pkg: tailrace/internal/pipeline, desc: only the command line imports the supervisor}

        # Each client library is used in one place.
        mysql-client:
          list-mode: lax
          files: ["**/{cmd,indexer,lagmon,queue}/**", "**/internal/pipeline/**", "!$test"]
          deny:
            - {pkg: github.com/go-mysql-org, desc: only binlog talks to MySQL}
        kafka-client:
          list-mode: lax
          files: ["**/{binlog,cmd,indexer,lagmon,queue}/**", "**/internal/pipeline/**", "!**/queue/internal/kafka/**", "!$test"]
          deny:
            - {pkg: github.com/twmb, desc: only queue/internal/kafka talks to Kafka}
        search-client:
          list-mode: lax
          files: ["$all", "!**/indexer/internal/engine/**"]
          deny:
            - {pkg: github.com/elastic, desc: only indexer/internal/engine talks to the search engine}
        opensearch:
          list-mode: lax
          files: ["**/indexer/internal/engine/**"]
          deny:
            - {pkg: github.com/elastic/go-elasticsearch/v8, desc: use esapi because the root client refuses OpenSearch}
          allow: [
            github.com/elastic/go-elasticsearch/v8/esapi
          ]
        sql-parser:
          list-mode: lax
          files: ["$all", "!**/internal/sqlplan/**", "!**/binlog/internal/access/**"]
          deny:
            - {pkg: vitess.io, desc: only internal/sqlplan and binlog/internal/access read syntax trees}
        command-line:
          list-mode: lax
          files: ["**/{binlog,indexer,lagmon,queue}/**", "**/internal/pipeline/**", "!$test"]
          deny:
            - {pkg: github.com/spf13, desc: flags belong to cmd}

        # The layers of binlog/internal, lowest first. A package may import only those of lower layers.
        binlog-layer-1:
          list-mode: lax
          files: ["**/binlog/internal/{lists,statement,value,wire}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: import only lower layers}
        binlog-layer-2:
          list-mode: lax
          files: ["**/binlog/internal/{catalog,jobs,plan,precondition,progress,reverse}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: import only lower layers}
          allow: [
            tailrace/binlog/internal/lists, tailrace/binlog/internal/statement, tailrace/binlog/internal/value,
            tailrace/binlog/internal/wire
          ]
        binlog-layer-3:
          list-mode: lax
          files: ["**/binlog/internal/{childmap,page,sinks}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: import only lower layers}
          allow: [
            tailrace/binlog/internal/lists, tailrace/binlog/internal/statement, tailrace/binlog/internal/value,
            tailrace/binlog/internal/wire, tailrace/binlog/internal/catalog, tailrace/binlog/internal/jobs, tailrace/binlog/internal/plan,
            tailrace/binlog/internal/precondition, tailrace/binlog/internal/progress, tailrace/binlog/internal/reverse
          ]
        binlog-layer-4:
          list-mode: lax
          files: ["**/binlog/internal/upstream/*.go", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: import only lower layers}
          allow: [
            tailrace/binlog/internal/lists, tailrace/binlog/internal/statement, tailrace/binlog/internal/value,
            tailrace/binlog/internal/wire, tailrace/binlog/internal/catalog, tailrace/binlog/internal/jobs, tailrace/binlog/internal/plan,
            tailrace/binlog/internal/precondition, tailrace/binlog/internal/progress, tailrace/binlog/internal/reverse,
            tailrace/binlog/internal/childmap, tailrace/binlog/internal/page, tailrace/binlog/internal/sinks
          ]
        binlog-layer-5:
          list-mode: lax
          files: ["**/binlog/internal/{access,sequencer,snapshot}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: import only lower layers}
          allow: [
            tailrace/binlog/internal/lists, tailrace/binlog/internal/statement, tailrace/binlog/internal/value,
            tailrace/binlog/internal/wire, tailrace/binlog/internal/catalog, tailrace/binlog/internal/jobs, tailrace/binlog/internal/plan,
            tailrace/binlog/internal/precondition, tailrace/binlog/internal/progress, tailrace/binlog/internal/reverse,
            tailrace/binlog/internal/childmap, tailrace/binlog/internal/page, tailrace/binlog/internal/sinks, tailrace/binlog/internal/upstream
          ]
        binlog-layer-6:
          list-mode: lax
          files: ["**/binlog/internal/{executed,retry,tables,visibility}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: import only lower layers}
          allow: [
            tailrace/binlog/internal/lists, tailrace/binlog/internal/statement, tailrace/binlog/internal/value,
            tailrace/binlog/internal/wire, tailrace/binlog/internal/catalog, tailrace/binlog/internal/jobs, tailrace/binlog/internal/plan,
            tailrace/binlog/internal/precondition, tailrace/binlog/internal/progress, tailrace/binlog/internal/reverse,
            tailrace/binlog/internal/childmap, tailrace/binlog/internal/page, tailrace/binlog/internal/sinks, tailrace/binlog/internal/upstream,
            tailrace/binlog/internal/sequencer, tailrace/binlog/internal/snapshot
          ]
        binlog-layer-7:
          list-mode: lax
          files: ["**/binlog/internal/{backfill,emit,inspector}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: import only lower layers}
          allow: [
            tailrace/binlog/internal/lists, tailrace/binlog/internal/statement, tailrace/binlog/internal/value,
            tailrace/binlog/internal/wire, tailrace/binlog/internal/catalog, tailrace/binlog/internal/jobs, tailrace/binlog/internal/plan,
            tailrace/binlog/internal/precondition, tailrace/binlog/internal/progress, tailrace/binlog/internal/reverse,
            tailrace/binlog/internal/childmap, tailrace/binlog/internal/page, tailrace/binlog/internal/sinks, tailrace/binlog/internal/upstream,
            tailrace/binlog/internal/sequencer, tailrace/binlog/internal/snapshot, tailrace/binlog/internal/retry,
            tailrace/binlog/internal/tables, tailrace/binlog/internal/visibility
          ]
        binlog-layer-8:
          list-mode: lax
          files: ["**/binlog/internal/{copier,lookups,resolver,setup,verify}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: import only lower layers}
          allow: [
            tailrace/binlog/internal/lists, tailrace/binlog/internal/statement, tailrace/binlog/internal/value,
            tailrace/binlog/internal/wire, tailrace/binlog/internal/catalog, tailrace/binlog/internal/jobs, tailrace/binlog/internal/plan,
            tailrace/binlog/internal/precondition, tailrace/binlog/internal/progress, tailrace/binlog/internal/reverse,
            tailrace/binlog/internal/childmap, tailrace/binlog/internal/page, tailrace/binlog/internal/sinks, tailrace/binlog/internal/upstream,
            tailrace/binlog/internal/sequencer, tailrace/binlog/internal/snapshot, tailrace/binlog/internal/retry,
            tailrace/binlog/internal/tables, tailrace/binlog/internal/visibility, tailrace/binlog/internal/backfill,
            tailrace/binlog/internal/emit, tailrace/binlog/internal/inspector
          ]
        binlog-layer-9:
          list-mode: lax
          files: ["**/binlog/internal/{check,explain,runner,sampler,stream}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/binlog, desc: import only lower layers}
          allow: [
            tailrace/binlog/internal/lists, tailrace/binlog/internal/statement, tailrace/binlog/internal/value,
            tailrace/binlog/internal/wire, tailrace/binlog/internal/catalog, tailrace/binlog/internal/jobs, tailrace/binlog/internal/plan,
            tailrace/binlog/internal/precondition, tailrace/binlog/internal/progress, tailrace/binlog/internal/reverse,
            tailrace/binlog/internal/childmap, tailrace/binlog/internal/page, tailrace/binlog/internal/sinks, tailrace/binlog/internal/upstream,
            tailrace/binlog/internal/sequencer, tailrace/binlog/internal/snapshot, tailrace/binlog/internal/retry,
            tailrace/binlog/internal/tables, tailrace/binlog/internal/visibility, tailrace/binlog/internal/backfill,
            tailrace/binlog/internal/emit, tailrace/binlog/internal/inspector, tailrace/binlog/internal/copier,
            tailrace/binlog/internal/lookups, tailrace/binlog/internal/resolver, tailrace/binlog/internal/setup,
            tailrace/binlog/internal/access, tailrace/binlog/internal/verify
          ]

        # The layers of indexer/internal, lowest first. A package may import only those of lower layers, and never
        # write, since the writers may run in another process.
        indexer-layer-1:
          list-mode: lax
          files: ["**/indexer/internal/{engine,exclusion,ownership,spotcheck}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/indexer, desc: import only lower layers}
        indexer-layer-2:
          list-mode: lax
          files: ["**/indexer/internal/{drift,ingest,mapping}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/indexer, desc: import only lower layers}
          allow: [
            tailrace/indexer/internal/engine, tailrace/indexer/internal/exclusion, tailrace/indexer/internal/ownership,
            tailrace/indexer/internal/spotcheck
          ]
        indexer-layer-3:
          list-mode: lax
          files: ["**/indexer/internal/document/*.go", "!$test"]
          deny:
            - {pkg: tailrace/indexer, desc: import only lower layers}
          allow: [
            tailrace/indexer/internal/engine, tailrace/indexer/internal/exclusion, tailrace/indexer/internal/ownership,
            tailrace/indexer/internal/spotcheck, tailrace/indexer/internal/drift, tailrace/indexer/internal/ingest,
            tailrace/indexer/internal/mapping
          ]
        indexer-layer-4:
          list-mode: lax
          files: ["**/indexer/internal/{catalog,seal}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/indexer, desc: import only lower layers}
          allow: [
            tailrace/indexer/internal/engine, tailrace/indexer/internal/exclusion, tailrace/indexer/internal/ownership,
            tailrace/indexer/internal/spotcheck, tailrace/indexer/internal/drift, tailrace/indexer/internal/ingest,
            tailrace/indexer/internal/mapping, tailrace/indexer/internal/document
          ]
        indexer-layer-5:
          list-mode: lax
          files: ["**/indexer/internal/{meta,render}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/indexer, desc: import only lower layers}
          allow: [
            tailrace/indexer/internal/engine, tailrace/indexer/internal/exclusion, tailrace/indexer/internal/ownership,
            tailrace/indexer/internal/spotcheck, tailrace/indexer/internal/drift, tailrace/indexer/internal/ingest,
            tailrace/indexer/internal/mapping, tailrace/indexer/internal/document, tailrace/indexer/internal/catalog
          ]
        indexer-layer-6:
          list-mode: lax
          files: ["**/indexer/internal/{inspect,sink,write}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/indexer, desc: import only lower layers}
          allow: [
            tailrace/indexer/internal/engine, tailrace/indexer/internal/exclusion, tailrace/indexer/internal/ownership,
            tailrace/indexer/internal/spotcheck, tailrace/indexer/internal/drift, tailrace/indexer/internal/ingest,
            tailrace/indexer/internal/mapping, tailrace/indexer/internal/document, tailrace/indexer/internal/catalog,
            tailrace/indexer/internal/meta, tailrace/indexer/internal/render, tailrace/indexer/internal/seal
          ]
        indexer-layer-7:
          list-mode: lax
          files: ["**/indexer/internal/lifecycle/*.go", "!$test"]
          deny:
            - {pkg: tailrace/indexer, desc: import only lower layers}
          allow: [
            tailrace/indexer/internal/engine, tailrace/indexer/internal/exclusion, tailrace/indexer/internal/ownership,
            tailrace/indexer/internal/spotcheck, tailrace/indexer/internal/drift, tailrace/indexer/internal/ingest,
            tailrace/indexer/internal/mapping, tailrace/indexer/internal/document, tailrace/indexer/internal/catalog,
            tailrace/indexer/internal/meta, tailrace/indexer/internal/render, tailrace/indexer/internal/inspect,
            tailrace/indexer/internal/sink
          ]
        indexer-layer-8:
          list-mode: lax
          files: ["**/indexer/internal/verify/*.go", "!$test"]
          deny:
            - {pkg: tailrace/indexer, desc: import only lower layers}
          allow: [
            tailrace/indexer/internal/engine, tailrace/indexer/internal/exclusion, tailrace/indexer/internal/ownership,
            tailrace/indexer/internal/spotcheck, tailrace/indexer/internal/drift, tailrace/indexer/internal/ingest,
            tailrace/indexer/internal/mapping, tailrace/indexer/internal/document, tailrace/indexer/internal/catalog,
            tailrace/indexer/internal/meta, tailrace/indexer/internal/render, tailrace/indexer/internal/inspect,
            tailrace/indexer/internal/sink, tailrace/indexer/internal/lifecycle
          ]

        # The layers of queue/internal, lowest first. A package may import only those of lower layers.
        queue-layer-1:
          list-mode: lax
          files: ["**/queue/internal/{consumequeue,notify,record}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/queue, desc: import only lower layers}
        queue-layer-2:
          list-mode: lax
          files: ["**/queue/internal/{allocate,commitlog,filter,keyindex,offsets,state}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/queue, desc: import only lower layers}
          allow: [
            tailrace/queue/internal/consumequeue, tailrace/queue/internal/notify,
            tailrace/queue/internal/record
          ]
        queue-layer-3:
          list-mode: lax
          files: ["**/queue/internal/store/*.go", "!$test"]
          deny:
            - {pkg: tailrace/queue, desc: import only lower layers}
          allow: [
            tailrace/queue/internal/consumequeue, tailrace/queue/internal/notify,
            tailrace/queue/internal/record, tailrace/queue/internal/allocate, tailrace/queue/internal/commitlog,
            tailrace/queue/internal/filter, tailrace/queue/internal/keyindex, tailrace/queue/internal/offsets,
            tailrace/queue/internal/state
          ]
        queue-layer-4:
          list-mode: lax
          files: ["**/queue/internal/{group,router}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/queue, desc: import only lower layers}
          allow: [
            tailrace/queue/internal/consumequeue, tailrace/queue/internal/notify,
            tailrace/queue/internal/record, tailrace/queue/internal/allocate, tailrace/queue/internal/commitlog,
            tailrace/queue/internal/filter, tailrace/queue/internal/keyindex, tailrace/queue/internal/offsets,
            tailrace/queue/internal/state, tailrace/queue/internal/store
          ]
        queue-layer-5:
          list-mode: lax
          files: ["**/queue/internal/{kafka,wire}/*.go", "!$test"]
          deny:
            - {pkg: tailrace/queue, desc: import only lower layers}
          allow: [
            tailrace/queue/internal/consumequeue, tailrace/queue/internal/notify,
            tailrace/queue/internal/record, tailrace/queue/internal/allocate, tailrace/queue/internal/commitlog,
            tailrace/queue/internal/filter, tailrace/queue/internal/keyindex, tailrace/queue/internal/offsets,
            tailrace/queue/internal/state, tailrace/queue/internal/store, tailrace/queue/internal/group,
            tailrace/queue/internal/router
          ]
        queue-layer-6:
          list-mode: lax
          files: ["**/queue/internal/httpapi/*.go", "!$test"]
          deny:
            - {pkg: tailrace/queue, desc: import only lower layers}
          allow: [
            tailrace/queue/internal/consumequeue, tailrace/queue/internal/notify,
            tailrace/queue/internal/record, tailrace/queue/internal/allocate, tailrace/queue/internal/commitlog,
            tailrace/queue/internal/filter, tailrace/queue/internal/keyindex, tailrace/queue/internal/offsets,
            tailrace/queue/internal/state, tailrace/queue/internal/store, tailrace/queue/internal/group,
            tailrace/queue/internal/router, tailrace/queue/internal/kafka, tailrace/queue/internal/wire
          ]
        queue-layer-7:
          list-mode: lax
          files: ["**/queue/internal/remote/*.go", "!$test"]
          deny:
            - {pkg: tailrace/queue, desc: import only lower layers}
          allow: [
            tailrace/queue/internal/notify, tailrace/queue/internal/record, tailrace/queue/internal/group,
            tailrace/queue/internal/wire, tailrace/queue/internal/httpapi
          ]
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
