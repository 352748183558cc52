# On each machine with a Cassandra node:
#   install -d -o 999 -g 999 -m 700 /var/lib/cqlflow
# Then:
#   kubectl label node NAME cqlflow/reader=true
#   kubectl create secret generic cqlflow --from-literal=username=... --from-literal=password=...
#   kubectl apply -k deploy/kubernetes/reader
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [daemonset.yaml]
configMapGenerator:
  - name: cqlflow-reader
    files: [config.yaml]
images:
  - name: cqlflow
    newName: registry.example.com/cqlflow
    newTag: dev
