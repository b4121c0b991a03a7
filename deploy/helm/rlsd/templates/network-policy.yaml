{{- if .Values.networkPolicy.enabled }}
{{- $server := list . "server" }}
{{- $etcd := list . "etcd" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "rlsd.name" . }}
  labels: {{- include "rlsd.labels" $server | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "rlsd.selector" $server | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{ port: 8081 }{{ if .Values.http.enabled }}, { port: 8083 }{{ end }}]
    from:
    - podSelector:
        matchLabels: {{- include "rlsd.selector" $server | nindent 10 }}
    {{- with .Values.networkPolicy.gateways }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- /* A rule with an empty "from" would admit everyone. */}}
  {{- with .Values.networkPolicy.admins }}
  - ports: [{ port: 8082 }]
    from: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if .Values.etcd.bundled.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "rlsd.name" . }}-etcd
  labels: {{- include "rlsd.labels" $etcd | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "rlsd.selector" $etcd | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{ port: 2379 }]
    from:
    - podSelector:
        matchLabels: {{- include "rlsd.selector" $server | nindent 10 }}
  - ports: [{ port: 2379 }, { port: 2380 }]
    from:
    - podSelector:
        matchLabels: {{- include "rlsd.selector" $etcd | nindent 10 }}
{{- end }}
{{- end }}
