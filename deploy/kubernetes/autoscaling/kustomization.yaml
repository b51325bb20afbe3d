# Lets the number of cell servers follow the crowd. It needs KEDA in the cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [scaled-object.yaml, mark-spare.yaml]

configMapGenerator:
  - name: mark-spare
    files: [mark_spare.py]

patches:
  # Otherwise each `kubectl apply` would reset the count.
  - target: {kind: Deployment, name: cell}
    patch: |
      - {op: remove, path: /spec/replicas}
