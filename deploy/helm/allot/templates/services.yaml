{{- $scheme := include "allot.scheme" . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "allot.metadata" (list . "allot") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "allot.selector" . | nindent 4 }}
  ports:
    - { name: {{ $scheme }}, port: {{ .Values.service.port }}, targetPort: {{ $scheme }} }
{{- /* Beside a shadow, the name is still YuniKorn's. */}}
{{- if and .Values.yunikornService.enabled (not .Values.shadow) }}
{{- $target := include "allot.hasAnonymousPort" . | empty | ternary $scheme "anonymous" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "allot.metadata" (list . "yunikorn-service") | nindent 2 }}
    app: yunikorn
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "allot.selector" . | nindent 4 }}
  ports:
    - { name: yunikorn-core, port: 9080, targetPort: {{ $target }} }
    # YuniKorn's web container passes /ws/v1 on, and scrapers are often pointed at it.
    - { name: yunikorn-service, port: {{ .Values.service.portWeb | default 9889 }}, targetPort: {{ $target }} }
{{- end }}
