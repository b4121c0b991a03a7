{{- $server := list . "server" -}}
# Headless, so that Envoy sees each replica and checks its health.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "rlsd.name" . }}
  labels: {{- include "rlsd.labels" $server | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "rlsd.selector" $server | nindent 4 }}
  ports:
  - { name: grpc, port: 8081, targetPort: grpc{{ if not .Values.tls.secret }}, appProtocol: kubernetes.io/h2c{{ end }} }
  {{- if .Values.http.enabled }}
  - { name: http, port: 8083, targetPort: http }
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "rlsd.name" . }}-admin
  labels: {{- include "rlsd.labels" $server | nindent 4 }}
spec:
  selector: {{- include "rlsd.selector" $server | nindent 4 }}
  ports:
  - { name: admin, port: 8082, targetPort: admin }
