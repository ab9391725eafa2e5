# One repository that the gateways follow and Triton's pods export from.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [claim.yaml]
patches:
  - target: { kind: StatefulSet|Deployment }
    patch: |
      - op: add
        path: /spec/template/spec/volumes/-
        value: { name: models, persistentVolumeClaim: { claimName: models } }
  - target: { kind: StatefulSet, name: gateway }
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: { name: models, mountPath: /models }
  - target: { kind: Deployment, name: triton }
    patch: |
      - op: add
        path: /spec/template/spec/initContainers/0/volumeMounts/-
        value: { name: models, mountPath: /models, readOnly: true }
