# Triton has no key, so only gateways may call it. It calls nobody.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: triton }
spec:
  podSelector:
    matchLabels: { app: triton }
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: gateway }
      ports: [{ port: 8001 }]
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: 8002 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: gateway }
spec:
  podSelector:
    matchLabels: { app: gateway }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 8000 }, { port: 50051 }]
  egress:
    - to:
        - podSelector:
            matchLabels: { app: triton }
      ports: [{ port: 8001 }]
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
