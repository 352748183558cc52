# One reader beside each Cassandra node that keeps its files on the machine and listens on its address.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cqlflow-reader
  labels: {app.kubernetes.io/name: cqlflow-reader}
spec:
  # Two readers cannot share a directory, so the old pod must end before the new one starts.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: cqlflow-reader}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cqlflow-reader}
    spec:
      nodeSelector: {cqlflow/reader: "true"}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        # Cassandra's own, since the reader deletes what it has read.
        runAsUser: 999
        runAsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cqlflow
          image: cqlflow
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef: {fieldPath: status.hostIP}
          ports:
            - {name: http, containerPort: 9640}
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
            - {name: cdc-raw, mountPath: /var/lib/cassandra/cdc_raw}
            - {name: state, mountPath: /var/lib/cqlflow}
      volumes:
        - name: config
          configMap: {name: cqlflow-reader}
        - name: secrets
          secret: {secretName: cqlflow}
        - name: cdc-raw
          hostPath: {path: /var/lib/cassandra/cdc_raw, type: Directory}
        # The position belongs to this node's log, so it stays on the machine too.
        - name: state
          hostPath: {path: /var/lib/cqlflow, type: Directory}
