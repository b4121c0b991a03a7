{{- range $component, $suffix := dict "server" "" "etcd" "-etcd" }}
{{- if or (eq $component "server") $.Values.etcd.bundled.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "rlsd.name" $ }}{{ $suffix }}
  labels: {{- include "rlsd.labels" (list $ $component) | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "rlsd.selector" (list $ $component) | nindent 6 }}
{{- end }}
{{- end }}
