apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: models, namespace: barcast }
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 5Gi }
