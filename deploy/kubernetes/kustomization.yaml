# docs/deploying.md says how to make the image and the files `secret` and `token`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: zonemesh

resources: [namespace.yaml, redis.yaml, balancer.yaml, cell.yaml, gateway.yaml]
# With KEDA installed, this lets the number of cell servers follow the crowd:
# components: [autoscaling]

labels:
  - pairs: {app.kubernetes.io/name: zonemesh}
    includeSelectors: true

images:
  - name: zonemesh
    newName: registry.example.com/zonemesh
    newTag: 0.1.0

configMapGenerator:
  - name: settings
    literals:
      - ZONEMESH_HOST=0.0.0.0
      - ZONEMESH_REDIS=redis://redis:6379
      - ZONEMESH_BALANCER=balancer:8001
      - ZONEMESH_SECRET_FILE=/secrets/cluster/secret
      - ZONEMESH_METRICS_PORT=9100
      # Where players reach the gateways' Service. This value suits `kubectl port-forward`.
      - ZONEMESH_PUBLIC_URL=ws://127.0.0.1:8002
      # The DNS names under which the REST API is asked.
      - ZONEMESH_ALLOWED_HOSTS=balancer.zonemesh,balancer.zonemesh.svc,balancer.zonemesh.svc.cluster.local
  - name: world
    files: [world.toml]

secretGenerator:
  - {name: cluster, files: [secret]}
  - {name: token, files: [token]}

patches:
  - path: every-process.yaml
    target: {kind: Deployment, name: "balancer|cell|gateway"}
