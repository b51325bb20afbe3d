# When a gateway stops, its players resume at another through the same Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 2
  selector:
    matchLabels: {role: gateway}
  template:
    metadata:
      labels: {role: gateway}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {role: gateway}
      containers:
        - name: zonemesh
          command: [zonemesh, gateway]
          ports:
            - {name: players, containerPort: 8002}
            - {name: http, containerPort: 9100}
          # Time for the Service to stop sending players here.
          lifecycle:
            preStop:
              exec: {command: [sleep, "3"]}
          resources:
            requests: {cpu: "1", memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {role: gateway}
  ports:
    - {name: players, port: 8002}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {role: gateway}
