{{- define "allot.selector" -}}
app.kubernetes.io/name: allot
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "allot.labels" -}}
{{ include "allot.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a namespaced object. Takes the root and a name. */}}
{{- define "allot.metadata" -}}
{{- $root := first . -}}
name: {{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "allot.labels" $root | nindent 2 }}
{{- end }}

{{/* A shadow changes nothing in the cluster, so it has no webhook. */}}
{{- define "allot.hasWebhook" -}}
{{- if and .Values.webhook.enabled (ne (toString .Values.embedAdmissionController) "false") (not .Values.shadow) }}true{{ end }}
{{- end }}

{{/* Allot's pods serve the webhook, so they need the host's network if YuniKorn's admission controller did. */}}
{{- define "allot.hasHostNetwork" -}}
{{- if or .Values.hostNetwork (and (include "allot.hasWebhook" .) (.Values.admissionController).hostNetwork) }}true{{ end }}
{{- end }}

{{/* YuniKorn's values name its own image under the same keys. */}}
{{- define "allot.image" -}}
{{- if regexMatch "(^|/)apache/yunikorn$" .Values.image.repository -}}
{{- fail "image.repository names YuniKorn's image. Set it to the image of Allot that you have built" -}}
{{- end -}}
{{- $tag := .Values.image.tag | default "" -}}
{{ .Values.image.repository }}:{{ hasPrefix "scheduler-" $tag | ternary "" $tag | default .Chart.AppVersion }}
{{- end }}

{{/* Those of YuniKorn's values that are set, and have no meaning here. */}}
{{- define "allot.ignoredValues" -}}
{{- $ignored := pick .Values "web" "enableWebService" "pluginImage" "enableSchedulerPlugin" "serviceAccount" "goMemoryLimitPercentage" "goGC" "podSecurityContext" "securityContext" "deploymentLabels" "deploymentAnnotations" | keys -}}
{{- range omit (.Values.admissionController | default dict) "hostNetwork" | keys -}}
{{- $ignored = append $ignored (print "admissionController." .) -}}
{{- end -}}
{{- if hasPrefix "scheduler-" (.Values.image.tag | default "") }}{{ $ignored = append $ignored "image.tag" }}{{ end -}}
{{ sortAlpha $ignored | join ", " }}
{{- end }}

{{/* Three quarters of a memory limit, in MiB. The rest is for Node itself and for buffers. */}}
{{- define "allot.heapMiB" -}}
{{- $mibPerUnit := dict "M" 0.9536 "Mi" 1 "G" 953.6 "Gi" 1024 -}}
{{- mulf (regexFind "^[0-9.]+" .) (get $mibPerUnit (regexFind "[MG]i?$" .)) 0.75 | int -}}
{{- end }}

{{/* Where the history is kept: postgres or claim. A shadow keeps none. */}}
{{- define "allot.history" -}}
{{- $_ := include "allot.tls" . -}}
{{- if .Values.shadow -}}
{{- else if .Values.history.secretName -}}postgres
{{- else if gt (int .Values.replicaCount) 1 -}}
{{- fail "More than one replica needs PostgreSQL for the history. Put its URL in a Secret (kubectl create secret generic allot-history --from-literal url=postgres://...) and set history.secretName=allot-history, or set replicaCount=1" -}}
{{- else if .Values.history.volumeSize -}}claim
{{- else -}}
{{- fail "The history needs a place: set history.volumeSize, such as 20Gi, or name a Secret with PostgreSQL's URL in history.secretName" -}}
{{- end -}}
{{- end }}

{{/* Where the API's certificate comes from: issued or secret. Empty without TLS. */}}
{{- define "allot.tls" -}}
{{- if not .Values.tls -}}
{{- fail "--reuse-values would keep an older chart's defaults, which are not safe. Use --reset-then-reuse-values" -}}
{{- else if not .Values.tls.enabled -}}
{{- else if .Values.tls.secretName -}}secret
{{- else -}}issued
{{- end -}}
{{- end }}

{{/* The API's scheme, which is also the name of its port. */}}
{{- define "allot.scheme" -}}
{{- if include "allot.tls" . }}https{{ else }}http{{ end -}}
{{- end }}

{{/* Dashboards made for YuniKorn speak plain HTTP, so they get a port of their own, which takes no token. */}}
{{- define "allot.hasAnonymousPort" -}}
{{- if and (include "allot.tls" .) .Values.anonymousRead .Values.yunikornService.enabled (not .Values.shadow) }}true{{ end }}
{{- end }}
