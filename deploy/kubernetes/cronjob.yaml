# The nightly regression check, on the embedded cluster. A failed Job means that it did not pass.
apiVersion: batch/v1
kind: CronJob
metadata: {name: srgauge-nightly}
spec:
  schedule: "17 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels: {app.kubernetes.io/name: srgauge, app.kubernetes.io/component: nightly}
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
            - name: nightly
              image: srgauge:0.1.0
              command: [srgauge, run, /data/workflows/nightly.toml, --workers, "4", --max-age, 20h]
              resources: {requests: {cpu: "4", memory: 3Gi}, limits: {memory: 6Gi}}
              securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
              envFrom:
                - secretRef: {name: srgauge-storage, optional: true}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                - {name: data, mountPath: /data}
          volumes:
            - {name: tmp, emptyDir: {}}
            - {name: data, persistentVolumeClaim: {claimName: srgauge-data}}
