# A leader and a standby. Either answers: a standby sends members on, and forwards REST.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: balancer
spec:
  replicas: 2
  selector:
    matchLabels: {role: balancer}
  template:
    metadata:
      labels: {role: balancer}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {role: balancer}
      containers:
        - name: zonemesh
          command: [zonemesh, balancer, --world, /world/world.toml]
          env:
            - {name: ZONEMESH_TOKEN_FILE, value: /secrets/token/token}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: token, mountPath: /secrets/token, readOnly: true}
            - {name: world, mountPath: /world, readOnly: true}
      volumes:
        - {name: token, secret: {secretName: token}}
        - {name: world, configMap: {name: world}}
---
apiVersion: v1
kind: Service
metadata:
  name: balancer
spec:
  selector: {role: balancer}
  ports:
    - {name: http, port: 8000}
    - {name: grpc, port: 8001}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: balancer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {role: balancer}
