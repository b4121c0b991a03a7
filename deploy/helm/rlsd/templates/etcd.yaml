{{- if .Values.etcd.bundled.enabled }}
{{- $etcd := list . "etcd" }}
{{- $name := printf "%s-etcd" (include "rlsd.name" .) }}
{{- $domain := include "rlsd.etcdDomain" . }}
{{- $bundled := .Values.etcd.bundled -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "rlsd.labels" $etcd | nindent 4 }}
spec:
  clusterIP: None
  # The members have to find each other before any is ready.
  publishNotReadyAddresses: true
  selector: {{- include "rlsd.selector" $etcd | nindent 4 }}
  ports:
  - { name: client, port: 2379 }
  - { name: peer, port: 2380 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "rlsd.labels" $etcd | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "rlsd.selector" $etcd | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rlsd.labels" $etcd | nindent 8 }}
        sidecar.istio.io/inject: "false"
    spec:
      {{- include "rlsd.podSettings" $etcd | nindent 6 }}
      containers:
      - name: etcd
        image: {{ quote $bundled.image }}
        command:
        - /usr/local/bin/etcd
        - --name=$(POD_NAME)
        - --data-dir=/data/etcd
        - --listen-client-urls=http://0.0.0.0:2379
        - --listen-peer-urls=http://0.0.0.0:2380
        - --advertise-client-urls=http://$(POD_NAME).{{ $domain }}:2379
        - --initial-advertise-peer-urls=http://$(POD_NAME).{{ $domain }}:2380
        - --initial-cluster={{ range $i := until 3 }}{{ if $i }},{{ end }}{{ $name }}-{{ $i }}=http://{{ $name }}-{{ $i }}.{{ $domain }}:2380{{ end }}
        - --log-level=warn
        env:
        - name: POD_NAME
          valueFrom: { fieldRef: { fieldPath: metadata.name } }
        securityContext: {{- include "rlsd.containerSecurity" . | nindent 10 }}
        resources: {{ toJson $bundled.resources }}
        readinessProbe:
          httpGet: { path: /readyz, port: 2379 }
          timeoutSeconds: 5
        volumeMounts:
        - { name: data, mountPath: /data }
  volumeClaimTemplates:
  - metadata: { name: data }
    spec:
      accessModes: [ReadWriteOnce]
      {{- with $bundled.storageClass }}
      storageClassName: {{ quote . }}
      {{- end }}
      resources:
        requests: { storage: {{ quote $bundled.storage }} }
{{- end }}
