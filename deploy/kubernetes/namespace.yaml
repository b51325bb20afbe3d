apiVersion: v1
kind: Namespace
metadata:
  name: zonemesh
  labels:
    pod-security.kubernetes.io/enforce: restricted
