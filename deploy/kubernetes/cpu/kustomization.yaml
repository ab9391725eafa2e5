# Triton with no GPU.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment, name: triton }
    patch: |
      - { op: remove, path: /spec/template/spec/containers/0/resources/limits }
      - { op: remove, path: /spec/template/spec/tolerations }
