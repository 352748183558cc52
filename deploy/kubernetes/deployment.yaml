apiVersion: apps/v1
kind: Deployment
metadata:
  name: cqlflow
  labels: {app.kubernetes.io/name: cqlflow}
spec:
  # Replicas share the topic's partitions. Any beyond the number of partitions stand by.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: cqlflow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cqlflow}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cqlflow
          image: cqlflow
          ports:
            - {name: http, containerPort: 9640}
          # An outage of Cassandra makes a pod unready, and is no reason to restart it.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 384Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/cqlflow, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/cqlflow, readOnly: true}
      volumes:
        - name: config
          configMap: {name: cqlflow}
        - name: secrets
          secret: {secretName: cqlflow}
