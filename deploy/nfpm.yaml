# The .deb package. scripts/dist runs nfpm on this in the folder that it has staged.
name: cqlflow
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: database
priority: optional
maintainer: The cqlflow maintainers
license: Apache-2.0
description: Moves data between Pulsar or Kafka and Apache Cassandra
recommends: [ca-certificates]
umask: 0o022
contents:
  - {src: cqlflow, dst: /usr/bin/cqlflow}
  - {src: cqlflow@.service, dst: /usr/lib/systemd/system/cqlflow@.service}
  - {src: cqlflow-reader@.service, dst: /usr/lib/systemd/system/cqlflow-reader@.service}
  - {dst: /etc/cqlflow, type: dir}
  - {src: share/bash-completion/completions/cqlflow, dst: /usr/share/bash-completion/completions/cqlflow}
  - {src: share/zsh/site-functions/_cqlflow, dst: /usr/share/zsh/vendor-completions/_cqlflow}
  - {src: share/fish/vendor_completions.d/cqlflow.fish, dst: /usr/share/fish/vendor_completions.d/cqlflow.fish}
  - {src: LICENSE, dst: /usr/share/doc/cqlflow/copyright}
  - {src: docs/*, dst: /usr/share/doc/cqlflow/}
  - {src: configs/*, dst: /usr/share/doc/cqlflow/examples/}
  - {src: alerts.yaml, dst: /usr/share/cqlflow/alerts.yaml}
  - {src: dashboard.json, dst: /usr/share/cqlflow/dashboard.json}
