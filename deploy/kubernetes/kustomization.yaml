apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: barcast
resources: [namespace.yaml, gateway.yaml, triton.yaml, network-policy.yaml]

# Add `cpu` for a cluster with no GPU, and `own-models` to serve more than the starter models.
components: []

# Set each newName to where you pushed the image.
images:
  - { name: barcast-gateway, newName: registry.example.com/barcast-gateway, newTag: 0.1.0 }
  - { name: barcast-triton, newName: registry.example.com/barcast-triton, newTag: 0.1.0 }
