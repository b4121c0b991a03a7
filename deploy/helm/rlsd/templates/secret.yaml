{{- if not .Values.adminToken.existingSecret }}
{{- $name := include "rlsd.tokenSecret" . -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "rlsd.labels" (list . "server") | nindent 4 }}
data:
  token: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "token" (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
