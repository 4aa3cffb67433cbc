{{- if .Values.serviceMonitor.enabled }}
{{- $tls := include "allot.tls" . }}
{{- $clusterRole := printf "allot-%s-metrics" .Release.Namespace }}
# Prometheus scrapes as this account, which may read metrics and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "allot.metadata" (list . "allot-metrics") | nindent 2 }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  {{- include "allot.metadata" (list . "allot-metrics") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: allot-metrics
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterRole }}
  labels:
    {{- include "allot.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $clusterRole }}
  labels:
    {{- include "allot.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $clusterRole }} }
subjects:
  - { kind: ServiceAccount, name: allot-metrics, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "allot.metadata" (list . "allot") | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "allot.selector" . | nindent 6 }}
  endpoints:
    # Only the Service `allot` has a port of this name.
    - port: {{ include "allot.scheme" . }}
      scheme: {{ include "allot.scheme" . }}
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval | quote }}
      authorization:
        credentials: { name: allot-metrics, key: token }
      {{- if .Values.serviceMonitor.tlsConfig }}
      tlsConfig:
        {{- toYaml .Values.serviceMonitor.tlsConfig | nindent 8 }}
      {{- else if $tls }}
      tlsConfig:
        serverName: allot.{{ .Release.Namespace }}.svc
        ca:
          {{- if eq $tls "issued" }}
          configMap: { name: allot-ca, key: ca.crt }
          {{- else }}
          secret: { name: {{ quote .Values.tls.secretName }}, key: ca.crt }
          {{- end }}
      {{- end }}
{{- end }}
