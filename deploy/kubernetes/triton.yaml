# Each pod exports its own Triton repository as it starts. The autoscaler sets `replicas`.
apiVersion: apps/v1
kind: Deployment
metadata: { name: triton }
spec:
  progressDeadlineSeconds: 1800
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } # an update needs no spare GPU
  selector:
    matchLabels: { app: triton }
  template:
    metadata:
      labels: { app: triton }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: triton }
      initContainers:
        - name: export
          image: barcast-triton
          args: [barcast, export, --out=/exported, --target=cuda-graphs]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: exported, mountPath: /exported }
      containers:
        - name: triton
          image: barcast-triton
          ports:
            - { name: http, containerPort: 8000 }
            - { name: grpc, containerPort: 8001 }
            - { name: metrics, containerPort: 8002 }
          resources:
            requests: { cpu: "2", memory: 8Gi } # each model version is a Python process with torch
            limits: { nvidia.com/gpu: 1 }
          startupProbe: # 15 minutes: each version of a large model compiles for one or two
            httpGet: { path: /v2/health/ready, port: http }
            periodSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: { path: /v2/health/live, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /v2/health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop: # cluster DNS may give out the pod's address for another 30 seconds
              exec: { command: [sleep, "35"] }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: exported, mountPath: /exported, readOnly: true }
            - { name: compiled, mountPath: /cache }
            - { name: shared-memory, mountPath: /dev/shm }
      volumes:
        - { name: exported, emptyDir: {} }
        - { name: compiled, emptyDir: {} }
        - { name: shared-memory, emptyDir: { medium: Memory, sizeLimit: 1Gi } }
---
# Headless, so that a gateway sees every replica. Behind one address, its connection would reach only one.
apiVersion: v1
kind: Service
metadata: { name: triton }
spec:
  clusterIP: None
  selector: { app: triton }
  ports:
    - { name: grpc, port: 8001, targetPort: grpc }
    - { name: metrics, port: 8002, targetPort: metrics }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: triton }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: triton }
  minReplicas: 2
  maxReplicas: 8
  metrics:
    # A busy model keeps one core busy feeding the GPU, and CPU use needs no metrics adapter.
    - type: Resource
      resource:
        name: cpu
        target: { type: AverageValue, averageValue: 800m }
  behavior:
    scaleDown: { stabilizationWindowSeconds: 3600 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: triton }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: triton }
