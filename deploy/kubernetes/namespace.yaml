apiVersion: v1
kind: Namespace
metadata:
  name: barcast
  labels: { pod-security.kubernetes.io/enforce: restricted }
