{{- /* Short enough for the suffixes that the chart and a StatefulSet add. */}}
{{- define "rlsd.name" -}}
{{ ternary .Release.Name (printf "%s-rlsd" .Release.Name) (contains "rlsd" .Release.Name) | trunc 45 | trimSuffix "-" }}
{{- end }}

{{- /* These two take the context and a component: server or etcd. */}}
{{- define "rlsd.selector" -}}
{{- $labels := dict "app.kubernetes.io/name" "rlsd" "app.kubernetes.io/instance" (first .).Release.Name "app.kubernetes.io/component" (last .) }}
{{- if eq (last .) "server" }}{{ $labels = mergeOverwrite $labels (first .).Values.selectorLabels }}{{ end }}
{{- toYaml $labels }}
{{- end }}

{{- define "rlsd.labels" -}}
{{ merge (include "rlsd.selector" . | fromYaml) (dict "app.kubernetes.io/managed-by" (first .).Release.Service) | toYaml }}
{{- end }}

{{- define "rlsd.tokenSecret" -}}
{{ .Values.adminToken.existingSecret | default (printf "%s-admin" (include "rlsd.name" .)) }}
{{- end }}

{{- define "rlsd.serverName" -}}
{{ .Values.tls.serverName | default (printf "%s.%s.svc.cluster.local" (include "rlsd.name" .) .Release.Namespace) }}
{{- end }}

{{- /* The domain under which each bundled etcd member has its name. */}}
{{- define "rlsd.etcdDomain" -}}
{{ include "rlsd.name" . }}-etcd.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "rlsd.etcdEndpoints" -}}
{{- $etcd := .Values.etcd }}
{{- if eq $etcd.bundled.enabled (not (empty $etcd.endpoints)) }}
{{- fail "set either etcd.endpoints or etcd.bundled.enabled" }}
{{- else if and $etcd.bundled.enabled (or $etcd.tlsSecret $etcd.userSecret) }}
{{- fail "the bundled etcd has no TLS and no users; unset etcd.tlsSecret and etcd.userSecret, or use etcd.endpoints" }}
{{- else if and $etcd.bundled.enabled (not $etcd.compact) }}
{{- fail "nothing but rlsd compacts the bundled etcd, so it would fill up; unset etcd.compact" }}
{{- else if $etcd.bundled.enabled }}
{{- range $i := until 3 }}{{ if $i }},{{ end }}{{ include "rlsd.name" $ }}-etcd-{{ $i }}.{{ include "rlsd.etcdDomain" $ }}:2379{{ end }}
{{- else }}
{{- join "," $etcd.endpoints }}
{{- end }}
{{- end }}

{{- define "rlsd.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
{{- end }}

{{- /* What the pods of both components share. It takes the same as rlsd.selector. */}}
{{- define "rlsd.podSettings" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
# Kubernetes would otherwise set RLSD_ and ETCD_ variables for Services of those names.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
topologySpreadConstraints:
{{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
- topologyKey: {{ . }}
  maxSkew: 1
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels: {{- include "rlsd.selector" $ | nindent 6 }}
{{- end }}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
priorityClassName: {{ quote $values.priorityClassName }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
{{- end }}
