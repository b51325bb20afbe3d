# What the balancers, cell servers and gateways share, patched into each of their Deployments.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: each
spec:
  # A new pod is ready before an old one stops.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: zonemesh
          image: zonemesh
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: ZONEMESH_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: ZONEMESH_ID
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          # Only /readyz waits for the hot loops to be compiled. /healthz can answer before that.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          # Lenient, because an overloaded server is slow, not dead.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cluster, mountPath: /secrets/cluster, readOnly: true}
            - {name: compiled, mountPath: /var/cache/zonemesh}
            - {name: temporary, mountPath: /tmp}
      volumes:
        - {name: cluster, secret: {secretName: cluster}}
        - {name: compiled, emptyDir: {}}
        - {name: temporary, emptyDir: {}}
