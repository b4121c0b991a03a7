{{- $server := list . "server" }}
{{- $tls := .Values.tls }}
{{- $etcd := .Values.etcd }}
{{- if and $tls.mutualAdmin (not $tls.secret) }}{{ fail "tls.mutualAdmin needs tls.secret" }}{{ end }}
{{- if and $etcd.clientCertificate (not $etcd.tlsSecret) }}{{ fail "etcd.clientCertificate needs etcd.tlsSecret" }}{{ end }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $tls.secret) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rlsd.name" . }}
  labels: {{- include "rlsd.labels" $server | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # A new replica has to be known to the gateway before an old one leaves.
  minReadySeconds: 10
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "rlsd.selector" $server | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rlsd.labels" $server | nindent 8 }}
        sidecar.istio.io/inject: "false"
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "rlsd.podSettings" $server | nindent 6 }}
      # After the drain, the handover and the last flush take at most 7 s.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 15 }}
      containers:
      - name: rlsd
        image: "{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ required "set image.tag" .Values.image.tag }}"
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args: [serve]
        securityContext: {{- include "rlsd.containerSecurity" . | nindent 10 }}
        resources: {{ toJson .Values.resources }}
        ports:
        - { name: grpc, containerPort: 8081 }
        - { name: admin, containerPort: 8082 }
        # As variables, the settings also serve `kubectl exec ... -- rlsd COMMAND`.
        env:
        - name: POD_IP
          valueFrom: { fieldRef: { fieldPath: status.podIP } }
        - { name: RLSD_ADVERTISE, value: "[$(POD_IP)]:8081" }
        - { name: RLSD_DRAIN, value: "{{ .Values.drainSeconds }}s" }
        - name: RLSD_ADMIN_TOKEN
          valueFrom: { secretKeyRef: { name: {{ include "rlsd.tokenSecret" . | quote }}, key: token } }
        - { name: RLSD_ETCD, value: {{ include "rlsd.etcdEndpoints" . | quote }} }
        - { name: RLSD_ETCD_COMPACT, value: {{ quote $etcd.compact }} }
        {{- with $etcd.userSecret }}
        - name: RLSD_ETCD_USER
          valueFrom: { secretKeyRef: { name: {{ quote . }}, key: username } }
        - name: RLSD_ETCD_PASSWORD
          valueFrom: { secretKeyRef: { name: {{ quote . }}, key: password } }
        {{- end }}
        {{- if $etcd.tlsSecret }}
        - { name: RLSD_ETCD_CA, value: /etc/rlsd/etcd/ca.crt }
        {{- end }}
        {{- if $etcd.clientCertificate }}
        - { name: RLSD_ETCD_CERT, value: /etc/rlsd/etcd/tls.crt }
        - { name: RLSD_ETCD_KEY, value: /etc/rlsd/etcd/tls.key }
        {{- end }}
        {{- if $tls.secret }}
        - { name: RLSD_TLS_CERT, value: /etc/rlsd/tls/tls.crt }
        - { name: RLSD_TLS_KEY, value: /etc/rlsd/tls/tls.key }
        - { name: RLSD_TLS_CA, value: /etc/rlsd/tls/ca.crt }
        - { name: RLSD_TLS_SERVER_NAME, value: {{ include "rlsd.serverName" . | quote }} }
        {{- if $tls.mutual }}
        - { name: RLSD_TLS_CLIENT_CA, value: /etc/rlsd/tls/ca.crt }
        {{- end }}
        {{- if $tls.mutualAdmin }}
        - { name: RLSD_ADMIN_TLS_CLIENT_CA, value: /etc/rlsd/tls/ca.crt }
        {{- end }}
        {{- end }}
        {{- with .Values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        readinessProbe:
          httpGet: { path: /readyz, port: admin, scheme: {{ $scheme }} }
          periodSeconds: 2
          timeoutSeconds: 2
        # /healthz ignores etcd: a restart during its outage would lose counts and never be ready.
        livenessProbe:
          httpGet: { path: /healthz, port: admin, scheme: {{ $scheme }} }
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        {{- $mounted := dict }}
        {{- with $tls.secret }}{{ $_ := set $mounted "tls" . }}{{ end }}
        {{- with $etcd.tlsSecret }}{{ $_ := set $mounted "etcd" . }}{{ end }}
        {{- with $mounted }}
        volumeMounts:
        {{- range $name, $_ := . }}
        - { name: {{ $name }}, mountPath: /etc/rlsd/{{ $name }}, readOnly: true }
        {{- end }}
      volumes:
      {{- range $name, $secret := . }}
      - { name: {{ $name }}, secret: { secretName: {{ quote $secret }}, defaultMode: 0440 } }
      {{- end }}
      {{- end }}
