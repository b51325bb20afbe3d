# Peers dial a cell server at its pod's address, so there is no Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cell
spec:
  replicas: 3
  selector:
    matchLabels: {role: cell}
  template:
    metadata:
      labels: {role: cell}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {role: cell}
      # On SIGTERM a cell server hands everything over, and only then exits.
      # If Redis is away, it keeps trying to save for all of this time.
      terminationGracePeriodSeconds: 60
      containers:
        - name: zonemesh
          command: [zonemesh, cell, --capacity, auto]
          ports:
            - {name: http, containerPort: 9100}
          # No limit on CPU: throttling would make ticks late.
          resources:
            requests: {cpu: "1", memory: 384Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cell
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {role: cell}
