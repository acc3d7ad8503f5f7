# Change the number of replicas at any time, even during a run.
apiVersion: apps/v1
kind: Deployment
metadata: {name: srgauge-worker}
spec:
  replicas: 8
  selector:
    matchLabels: {app.kubernetes.io/name: srgauge, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: srgauge, app.kubernetes.io/component: worker}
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
        - name: worker
          image: srgauge:0.1.0
          command: [dask, worker, "tcp://srgauge-scheduler:8786", --nthreads, "1", --memory-limit, "0", --no-dashboard]
          resources: {requests: {cpu: "1", memory: 1Gi}, limits: {memory: 4Gi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          envFrom:
            - secretRef: {name: srgauge-storage, optional: true}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: data, persistentVolumeClaim: {claimName: srgauge-data}}
