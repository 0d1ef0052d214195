# Every copy of nginx hashes an experiment to the same replica.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: balancer
spec:
  replicas: 2
  selector:
    matchLabels: {app: balancer}
  template:
    metadata:
      labels: {app: balancer}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: nginx
          image: nginxinc/nginx-unprivileged:stable
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/nginx/conf.d, readOnly: true}
      volumes:
        - name: config
          configMap: {name: balancer}
---
# What clients call. Put an Ingress or a Gateway with TLS in front of it.
apiVersion: v1
kind: Service
metadata:
  name: medusa
spec:
  selector: {app: balancer}
  ports:
    - {name: http, port: 80, targetPort: http}
