{{- $name := include "tailrace.name" . }}
{{- $indexers := int .Values.indexers }}
{{- if include "tailrace.kafka" . }}
{{ include "tailrace.deployment" (dict "root" . "name" $name "component" "pipeline" "role" "all" "replicas" $indexers) }}
{{- else }}
{{- $role := ternary "all" "source" (eq $indexers 1) }}
{{ include "tailrace.deployment" (dict "root" . "name" $name "component" "pipeline" "role" $role "replicas" 1 "claim" (include "tailrace.claim" .)) }}
{{- if gt $indexers 1 }}
---
{{ include "tailrace.deployment" (dict "root" . "name" (printf "%s-indexer" $name) "component" "indexer" "role" "indexer" "replicas" $indexers) }}
{{- end }}
{{- end }}
