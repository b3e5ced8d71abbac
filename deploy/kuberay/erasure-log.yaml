# A restore needs the erasure log, so its copy must outlive both the pods and the database. See docs/operations.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: retentive-erasures
spec:
  # Metadata may run on any worker.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
