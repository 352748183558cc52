# kubectl create secret generic cqlflow --from-literal=username=... --from-literal=password=...
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml]
# The map's name follows its content, so changing the file restarts the pods.
configMapGenerator:
  - name: cqlflow
    files: [config.yaml]
images:
  - name: cqlflow
    newName: registry.example.com/cqlflow
    newTag: dev
