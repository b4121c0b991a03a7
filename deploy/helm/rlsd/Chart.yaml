apiVersion: v2
name: rlsd
description: Per-account request limits for an Envoy gateway
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
