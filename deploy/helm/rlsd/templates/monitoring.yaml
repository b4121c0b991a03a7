{{- $server := list . "server" }}
{{- $labels := merge (include "rlsd.labels" $server | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "rlsd.name" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "rlsd.selector" $server | nindent 6 }}
  endpoints:
  - port: admin
    interval: 15s
    {{- with .Values.tls.secret }}
    scheme: https
    tlsConfig:
      serverName: {{ include "rlsd.serverName" $ | quote }}
      ca: { secret: { name: {{ quote . }}, key: ca.crt } }
    {{- end }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "rlsd.name" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rlsd.name" . }}-dashboard
  labels:
    {{- include "rlsd.labels" $server | nindent 4 }}
    grafana_dashboard: "1"
data:
  rlsd.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
