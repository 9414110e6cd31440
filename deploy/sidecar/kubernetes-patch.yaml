# Adds Tailrace to the pod of an existing MySQL, which restarts that pod:
#
#   kubectl create secret generic tailrace --from-env-file=tailrace.env
#   kubectl patch statefulset mysql --patch-file kubernetes-patch.yaml
#
# The secret holds TAILRACE_ variables, with TAILRACE_SOURCE=mysql://tailrace@127.0.0.1:3306/shop.
spec:
  template:
    metadata:
      annotations:
        # The patch puts Tailrace first. This keeps kubectl exec and logs on MySQL's container.
        kubectl.kubernetes.io/default-container: mysql
    spec:
      containers:
        - name: tailrace
          image: tailrace:0.1.0
          envFrom:
            - secretRef: {name: tailrace}
          env:
            - {name: TAILRACE_MAX_DISK, value: 4GiB}
            # MySQL's pod is out of service while any of its containers has exited or is not ready.
            # So Tailrace stays up even on a bad configuration, and has no probes.
            - {name: TAILRACE_KEEP_TRYING, value: "true"}
          ports:
            - {name: tailrace, containerPort: 8470}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tailrace, mountPath: /var/lib/tailrace}
      volumes:
        # A new pod copies the tables again; name a persistentVolumeClaim here to resume instead.
        # TAILRACE_MAX_DISK bounds this volume, because passing a sizeLimit would evict MySQL too.
        - name: tailrace
          emptyDir: {}
