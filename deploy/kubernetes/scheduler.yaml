# Whoever reaches a Dask scheduler or worker can run code. This policy admits only srgauge's own pods.
# It takes effect only if the cluster's network plugin enforces network policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: srgauge}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: srgauge}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: srgauge}
---
apiVersion: v1
kind: Service
metadata: {name: srgauge-scheduler}
spec:
  type: ClusterIP
  selector: {app.kubernetes.io/name: srgauge, app.kubernetes.io/component: scheduler}
  ports:
    - {name: dask, port: 8786}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: srgauge-scheduler}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: srgauge, app.kubernetes.io/component: scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: srgauge, app.kubernetes.io/component: scheduler}
    spec:
      restartPolicy: Always
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # or each mount makes every file look changed
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: srgauge:0.1.0
          command: [dask, scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
          resources: {requests: {cpu: "1", memory: 1Gi}, limits: {memory: 2Gi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          readinessProbe: {tcpSocket: {port: 8786}}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
