# A StatefulSet, because each gateway keeps its journal on a disk of its own. The autoscaler sets `replicas`.
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: gateway }
spec:
  serviceName: gateway-pods
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: gateway }
  template:
    metadata:
      labels: { app: gateway }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: gateway }
      containers:
        - name: gateway
          image: barcast-gateway
          env:
            - { name: BARCAST_TRITON, value: "triton:8001" }
            - name: BARCAST_API_KEY
              valueFrom:
                secretKeyRef: { name: barcast, key: api-key }
          ports:
            - { name: http, containerPort: 8000 }
            - { name: grpc, containerPort: 50051 }
          resources:
            requests: { cpu: "1", memory: 512Mi } # one worker fills one core
            limits: { memory: 2Gi }
          startupProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop: # requests still arrive until every node has heard that the pod is leaving
              exec: { command: [sleep, "10"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: journal, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: journal }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi } # twice the default of --journal-max-mb
---
apiVersion: v1
kind: Service
metadata: { name: gateway }
spec:
  selector: { app: gateway }
  ports:
    - { name: http, port: 8000, targetPort: http }
    - { name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c }
---
# Prometheus finds every pod here, ready or not.
apiVersion: v1
kind: Service
metadata: { name: gateway-pods }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: gateway }
  ports:
    - { name: http, port: 8000, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: gateway }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: StatefulSet, name: gateway }
  minReplicas: 2
  maxReplicas: 32
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
  behavior:
    # Load comes as bars close, so keep what the last hour's burst needed.
    scaleDown: { stabilizationWindowSeconds: 3600 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: gateway }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: gateway }
