{{- $config := .Values.config }}
{{- if not (or $config.indexes $config.tables) }}
{{- $config = set (deepCopy $config) "tables" "*" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tailrace.name" . }}
  labels: {{- include "tailrace.labels" . | nindent 4 }}
data:
  tailrace.yaml: {{ toYaml $config | printf "%s\n" | quote }}
