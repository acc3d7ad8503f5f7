# A retry resumes the run. A request that cannot work (2) or a verdict (4, 5) is not retried.
apiVersion: batch/v1
kind: Job
metadata: {name: srgauge-score}
spec:
  backoffLimit: 3
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 4, 5]}
  template:
    metadata:
      labels: {app.kubernetes.io/name: srgauge, app.kubernetes.io/component: driver}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # or each mount makes every file look changed
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: driver
          image: srgauge:0.1.0
          command: [srgauge, run, /data/workflows/cluster.toml, --scheduler, "tcp://srgauge-scheduler:8786"]
          resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 6Gi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          envFrom:
            - secretRef: {name: srgauge-storage, optional: true}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: data, persistentVolumeClaim: {claimName: srgauge-data}}
