# Every key of the DataStax Pulsar sink, empty or at its default, as its users' files have them.
configs:
  topics: readings
  topic:
    readings:
      codec: {unit: MILLISECONDS, locale: en_US, timeZone: UTC, date: ISO_LOCAL_DATE, time: ISO_LOCAL_TIME, timestamp: CQL_TIMESTAMP}
      plant:
        by_sensor:
          mapping: 'sensor=key,celsius=value.celsius,seen=now()'
          deletesEnabled: true
          nullToUnset: true
          timestampTimeUnit : MICROSECONDS
          ttl: -1
          ttlTimeUnit : SECONDS
          consistencyLevel: LOCAL_ONE
  ssl:
    cipherSuites:
    hostnameValidation: true
    keystore: {path: , password: }
    openssl: {privateKey: , keyCertChain: }
    provider:
    truststore: {path: , password: }
  auth:
    gssapi: {service: dse, principal: , keyTab: }
    password:
    provider: None
    username:
  batchFlushTimeoutMs: 1000
  batchSize: 3000
  cloud.secureConnectBundle:
  compression: None
  connectionPoolLocalSize: 4
  contactPoints: localhost
  decodeCDCDataTypes: false
  ignoreErrors: None
  jmx: true
  loadBalancing.localDc: datacenter1
  maxConcurrentRequests: 500
  maxNumberOfRecordsInBatch: 32
  metricsHighestLatency: 35
  port: 9042
  queryExecutionTimeout: 30
  tasks.max: 1
  verbose: false
