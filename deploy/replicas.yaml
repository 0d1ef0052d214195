# The replicas keep no state. A StatefulSet only gives each a name that nginx can hash on.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: medusa
spec:
  serviceName: medusa-pods
  replicas: 2
  ordinals:
    start: 1
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: medusa}
  template:
    metadata:
      labels: {app: medusa}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: medusa}
      containers:
        - name: medusa
          image: medusa
          env:
            - {name: MEDUSA_LOG_FORMAT, value: json}
          envFrom:
            - secretRef: {name: medusa}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # No limit on CPU: throttling would stall steps whenever the solvers are busy.
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 8Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: medusa
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: medusa}
---
apiVersion: v1
kind: Service
metadata:
  name: medusa-pods
spec:
  clusterIP: None
  selector: {app: medusa}
  ports:
    - {name: http, port: 8080}
---
# Each replica has an address that outlives its pod, since nginx looks it up only once.
apiVersion: v1
kind: Service
metadata:
  name: replica-1
spec:
  selector: {statefulset.kubernetes.io/pod-name: medusa-1}
  ports:
    - {name: http, port: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: replica-2
spec:
  selector: {statefulset.kubernetes.io/pod-name: medusa-2}
  ports:
    - {name: http, port: 8080}
