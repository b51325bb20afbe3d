# One Redis, with no disruption budget: while it moves, play goes on, and joins and handoffs wait.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  serviceName: redis
  replicas: 1
  selector:
    matchLabels: {role: redis}
  template:
    metadata:
      labels: {role: redis}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.4.7-alpine
          # The password arrives on standard input, to stay out of the command line.
          command:
            - sh
            - -ec
            - |
              exec redis-server - <<END
              requirepass "`cat /secrets/cluster/secret`"
              dir /data
              appendonly yes
              appendfsync always
              save ""
              END
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          livenessProbe:
            tcpSocket: {port: redis}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cluster, mountPath: /secrets/cluster, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: cluster, secret: {secretName: cluster}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {role: redis}
  ports:
    - {name: redis, port: 6379}
