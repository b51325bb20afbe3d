# Runs mark_spare.py, the only pod that may call Kubernetes' API.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mark-spare
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mark-spare
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mark-spare
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mark-spare}
subjects:
  - {kind: ServiceAccount, name: mark-spare}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mark-spare
spec:
  replicas: 1
  selector:
    matchLabels: {role: mark-spare}
  template:
    metadata:
      labels: {role: mark-spare}
    spec:
      serviceAccountName: mark-spare
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mark-spare
          image: zonemesh
          command: [python, /script/mark_spare.py]
          resources:
            requests: {cpu: 10m, memory: 48Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: script, mountPath: /script, readOnly: true}
      volumes:
        - {name: script, configMap: {name: mark-spare}}
