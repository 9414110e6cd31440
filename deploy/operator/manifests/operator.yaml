# The operator looks after the namespace that it is installed in, and has no rights outside it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tailrace-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tailrace-operator
rules:
  - {apiGroups: [tailrace.dev], resources: [pipelines], verbs: [list, watch]}
  - {apiGroups: [tailrace.dev], resources: [pipelines/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [configmaps, services], verbs: [list, watch, create, patch]}
  # It reads Secrets to notice their changes, and creates one for each Pipeline's token.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tailrace-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tailrace-operator}
subjects:
  - {kind: ServiceAccount, name: tailrace-operator}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tailrace-operator
spec:
  # One at a time, so it needs no leader election. Pipelines keep running while it is away.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: tailrace-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tailrace-operator}
    spec:
      serviceAccountName: tailrace-operator
      containers:
        - name: operator
          image: tailrace-operator:0.1.0
          args: ["--namespace=$(NAMESPACE)", "--image=tailrace:0.1.0"]
          env:
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          livenessProbe: {httpGet: {path: /healthz, port: 8081}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
