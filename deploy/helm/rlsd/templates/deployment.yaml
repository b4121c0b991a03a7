{{- $server := list . "server" }}
{{- $tls := .Values.tls }}
{{- $etcd := .Values.etcd }}
{{- if and $tls.mutualAdmin (not $tls.secret) }}{{ fail "tls.mutualAdmin needs tls.secret" }}{{ end }}
{{- if and $etcd.clientCertificate (not $etcd.tlsSecret) }}{{ fail "etcd.clientCertificate needs etcd.tlsSecret" }}{{ end }}
{{- $rules := .Values.rules }}
{{- if and $rules.xds.tlsSecret (not $rules.xds.address) }}{{ fail "rules.xds.tlsSecret needs rules.xds.address" }}{{ end }}
{{- if and $rules.xds.address (ne (empty $rules.xds.tlsSecret) $rules.xds.plaintext) }}{{ fail "set either rules.xds.tlsSecret or rules.xds.plaintext" }}{{ end }}
{{- $oidc := .Values.oidc }}
{{- if ne (empty $oidc.issuer) (empty (concat $oidc.admins $oidc.editors $oidc.viewers)) }}{{ fail "oidc.issuer goes with oidc.admins, oidc.editors or oidc.viewers" }}{{ end }}
{{- $authenticated := or .Values.gatewayToken.existingSecret (and $tls.secret $tls.mutual) }}
{{- if not (or $authenticated .Values.networkPolicy.enabled .Values.trustNetwork) }}
{{- fail "without the network policy any pod could refund any account; set tls.secret with tls.mutual, gatewayToken.existingSecret, or trustNetwork" }}
{{- end }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $tls.secret) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rlsd.name" . }}
  labels: {{- include "rlsd.labels" $server | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # A new replica has to be in the gateway's DNS answers before an old one leaves.
  minReadySeconds: {{ add .Values.dnsCacheSeconds 5 }}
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
      terminationGracePeriodSeconds: {{ add .Values.dnsCacheSeconds .Values.drainSeconds 15 }}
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
        {{- if .Values.http.enabled }}
        - { name: http, containerPort: 8083 }
        {{- end }}
        {{- if and .Values.dnsCacheSeconds (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
        # An eviction ignores minReadySeconds, so a replica also serves while DNS may still name it.
        lifecycle:
          preStop: { sleep: { seconds: {{ .Values.dnsCacheSeconds }} } }
        {{- end }}
        # As variables, the settings also serve `kubectl exec ... -- rlsd COMMAND`.
        env:
        - name: POD_IP
          valueFrom: { fieldRef: { fieldPath: status.podIP } }
        - { name: RLSD_ADVERTISE, value: "[$(POD_IP)]:8081" }
        - { name: RLSD_DRAIN, value: "{{ .Values.drainSeconds }}s" }
        - name: RLSD_ADMIN_TOKEN
          valueFrom: { secretKeyRef: { name: {{ include "rlsd.tokenSecret" . | quote }}, key: token } }
        {{- if $oidc.issuer }}
        - { name: RLSD_OIDC_ISSUER, value: {{ quote $oidc.issuer }} }
        - { name: RLSD_OIDC_CLIENT_ID, value: {{ required "oidc.issuer needs oidc.clientID" $oidc.clientID | quote }} }
        - name: RLSD_OIDC_CLIENT_SECRET
          valueFrom: { secretKeyRef: { name: {{ required "oidc.issuer needs oidc.existingSecret" $oidc.existingSecret | quote }}, key: clientSecret } }
        - { name: RLSD_OIDC_GROUPS_CLAIM, value: {{ quote $oidc.groupsClaim }} }
        {{- range $name, $items := pick $oidc "admins" "editors" "viewers" "scopes" }}
        {{- /* A list is a line of CSV. Each item is quoted, since a group's name may hold commas. */}}
        {{- $cells := list }}
        {{- range $items }}{{ $cells = append $cells (printf "\"%s\"" (replace "\"" "\"\"" .)) }}{{ end }}
        - { name: RLSD_OIDC_{{ upper $name }}, value: {{ join "," $cells | quote }} }
        {{- end }}
        {{- end }}
        {{- with .Values.gatewayToken.existingSecret }}
        - name: RLSD_GATEWAY_TOKEN
          valueFrom: { secretKeyRef: { name: {{ quote . }}, key: token } }
        {{- end }}
        {{- if not $authenticated }}
        - { name: RLSD_TRUST_NETWORK, value: "true" }
        {{- end }}
        {{- if .Values.http.enabled }}
        - { name: RLSD_HTTP_LISTEN, value: ":8083" }
        {{- end }}
        {{- if $rules.configMap }}
        - { name: RLSD_RULES, value: /etc/rlsd/rules }
        {{- end }}
        {{- with $rules.xds.address }}
        - { name: RLSD_RULES_XDS, value: {{ quote . }} }
        - { name: RLSD_RULES_XDS_PLAINTEXT, value: {{ quote $rules.xds.plaintext }} }
        {{- end }}
        {{- if $rules.xds.tlsSecret }}
        - { name: RLSD_RULES_XDS_CA, value: /etc/rlsd/xds/ca.crt }
        - { name: RLSD_RULES_XDS_CERT, value: /etc/rlsd/xds/tls.crt }
        - { name: RLSD_RULES_XDS_KEY, value: /etc/rlsd/xds/tls.key }
        {{- end }}
        - { name: RLSD_ETCD, value: {{ include "rlsd.etcdEndpoints" . | quote }} }
        - { name: RLSD_ETCD_PREFIX, value: {{ quote $etcd.prefix }} }
        - { name: RLSD_ETCD_COMPACT, value: {{ or $etcd.bundled.enabled $etcd.compact | quote }} }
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
        {{- range $name, $secret := dict "tls" $tls.secret "etcd" $etcd.tlsSecret "xds" $rules.xds.tlsSecret }}
        {{- if $secret }}{{ $_ := set $mounted $name (printf "secret: { secretName: %q, defaultMode: 0440 }" $secret) }}{{ end }}
        {{- end }}
        {{- with $rules.configMap }}{{ $_ := set $mounted "rules" (printf "configMap: { name: %q }" .) }}{{ end }}
        {{- with $mounted }}
        volumeMounts:
        {{- range $name, $_ := . }}
        - { name: {{ $name }}, mountPath: /etc/rlsd/{{ $name }}, readOnly: true }
        {{- end }}
      volumes:
      {{- range $name, $source := . }}
      - { name: {{ $name }}, {{ $source }} }
      {{- end }}
      {{- end }}
