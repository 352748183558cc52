version: "2"

run:
  build-tags: [packages, ops]

linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, revive, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [ect] # a Java time zone
    depguard:
      # Imports point one way: cmd -> runtime -> functions -> mapping -> codec.
      rules:
        codec:
          files: ["${base-path}/codec/**"]
          deny:
            - { pkg: cqlflow/mapping, desc: codec is the lowest layer }
            - { pkg: cqlflow/functions, desc: codec is the lowest layer }
            - { pkg: cqlflow/runtime, desc: codec is the lowest layer }
        mapping:
          files: ["${base-path}/mapping/**"]
          deny:
            - { pkg: cqlflow/functions, desc: mapping builds on codec alone }
            - { pkg: cqlflow/runtime, desc: mapping builds on codec alone }
        functions:
          files: ["${base-path}/functions/**"]
          deny:
            - { pkg: cqlflow/runtime, desc: a function reaches the outside world through its interfaces }
        top:
          files: ["$all", "!${base-path}/cmd/**"]
          deny:
            - { pkg: cqlflow/cmd, desc: cmd is the highest layer }
        harness:
          files: ["$all", "!${base-path}/integration/**", "!${base-path}/scripts/**"]
          deny:
            - { pkg: cqlflow/integration, desc: tests that need a server belong in integration }
        cassandra-driver:
          files: ["$all", "!${base-path}/runtime/cassandra/**", "!${base-path}/integration/**"]
          deny:
            - { pkg: github.com/gocql/gocql, desc: only runtime/cassandra uses the driver }
        kafka-client:
          files: ["$all", "!${base-path}/runtime/kafka/**", "!${base-path}/integration/**"]
          deny:
            - { pkg: github.com/twmb/franz-go, desc: only runtime/kafka uses the Kafka client }
        pulsar-client:
          files: ["$all", "!${base-path}/runtime/pulsar/**", "!${base-path}/integration/**"]
          deny:
            - { pkg: github.com/apache/pulsar-client-go, desc: only runtime/pulsar uses the Pulsar client }
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test's builders take and return what makes their calls read well.
      - { path: _test\.go, linters: [unparam] }

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
