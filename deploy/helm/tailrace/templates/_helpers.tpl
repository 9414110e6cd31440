{{- define "tailrace.name" -}}
{{- ternary .Release.Name (printf "%s-tailrace" .Release.Name) (contains "tailrace" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{- define "tailrace.selector" -}}
app.kubernetes.io/name: tailrace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tailrace.labels" -}}
{{ include "tailrace.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Not empty if the queue is Kafka. */}}
{{- define "tailrace.kafka" -}}
{{- if (.Values.config.queue | default dict).kafka }}true{{ end -}}
{{- end }}

{{/* The name of the broker's claim, or nothing. */}}
{{- define "tailrace.claim" -}}
{{- if and .Values.persistence.enabled (not (include "tailrace.kafka" .)) -}}
{{- .Values.persistence.existingClaim | default (include "tailrace.name" .) -}}
{{- end -}}
{{- end }}

{{- define "tailrace.scheme" -}}
{{- if .Values.config.tls }}https{{ else }}http{{ end -}}
{{- end }}

{{/* The configuration without the keys that a running pod reloads. A section that is then empty is left out too. */}}
{{- define "tailrace.fixedConfig" -}}
{{- $config := deepCopy .Values.config }}
{{- range $key := .Files.Lines "reloadable.txt" }}
{{- $path := splitList "." $key }}
{{- $section := $config }}
{{- range initial $path }}{{ $section = get $section . | default dict }}{{ end }}
{{- $_ := unset $section (last $path) }}
{{- if and (eq (len $path) 2) (not $section) }}{{ $_ := unset $config (first $path) }}{{ end }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* A Deployment, from a dict of root, name, component, role, replicas and claim. */}}
{{- define "tailrace.deployment" -}}
{{- $values := .root.Values -}}
{{- $scheme := include "tailrace.scheme" .root -}}
{{- $listen := $values.config.listen | default "0.0.0.0:8470" -}}
{{- $dataDir := $values.config.data_dir | default "/var/lib/tailrace" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
  labels: {{- include "tailrace.labels" .root | nindent 4 }}
spec:
  replicas: {{ .replicas }}
  # A source with a new queue cannot start while an old one keeps the indexes.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "tailrace.selector" .root | nindent 6 }}
      app.kubernetes.io/component: {{ .component }}
  template:
    metadata:
      labels: {{- include "tailrace.selector" .root | nindent 8 }}
        app.kubernetes.io/component: {{ .component }}
      annotations:
        checksum/config: {{ include "tailrace.fixedConfig" .root | sha256sum | quote }}
        {{- with $values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      # A service's variables could be taken for Tailrace's own.
      enableServiceLinks: false
      {{- range $key := list "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tailrace
          image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args: [run, --role, {{ .role }}]
          {{- with $values.envSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          env:
            - {name: TAILRACE_CONFIG, value: /etc/tailrace/tailrace.yaml}
            - {name: TAILRACE_AUTO_RELOAD, value: "true"}
            {{- /* The image's own variables would override the file. */}}
            {{- if $values.config.listen }}
            - {name: TAILRACE_LISTEN, value: {{ quote $listen }}}
            {{- end }}
            {{- if $values.config.data_dir }}
            - {name: TAILRACE_DATA_DIR, value: {{ quote $dataDir }}}
            {{- end }}
            {{- if and (eq .role "indexer") (not ($values.config.queue | default dict).url) }}
            - {name: TAILRACE_QUEUE_URL, value: "{{ $scheme }}://{{ include "tailrace.name" .root }}.{{ .root.Release.Namespace }}.svc:8470"}
            {{- end }}
            {{- if not (or (eq .role "all") $values.config.token $values.config.token_file) }}
            - name: TAILRACE_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ required "more than one indexer needs envSecret, with the key TAILRACE_TOKEN" $values.envSecret | quote }}
                  key: TAILRACE_TOKEN
            {{- end }}
          ports:
            - {name: http, containerPort: {{ splitList ":" $listen | last }}}
          # Recovering a large log takes time. An outage of MySQL or of search fails no probe.
          startupProbe: {httpGet: {path: /healthz, port: http, scheme: {{ upper $scheme }}}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: http, scheme: {{ upper $scheme }}}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http, scheme: {{ upper $scheme }}}, timeoutSeconds: 5}
          resources: {{ toJson $values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/tailrace, readOnly: true}
            - {name: data, mountPath: {{ quote $dataDir }}}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: {{ include "tailrace.name" .root }}}
              {{- with $values.filesSecret }}
              - secret: {name: {{ quote . }}}
              {{- end }}
        - name: data
          {{- if .claim }}
          persistentVolumeClaim: {claimName: {{ quote .claim }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
{{- end }}
