apiVersion: v1
kind: Service
metadata:
  name: {{ include "tailrace.name" . }}
  labels: {{- include "tailrace.labels" . | nindent 4 }}
spec:
  selector: {{- include "tailrace.selector" . | nindent 4 }}
    app.kubernetes.io/component: pipeline
  ports:
    - {name: http, port: 8470, targetPort: http}
