{{- $history := include "allot.history" . }}
{{- $tls := include "allot.tls" . }}
{{- $scheme := include "allot.scheme" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "allot.metadata" (list . "allot") | nindent 2 }}
spec:
  {{- /* Shadows elect no leader, so two would give different answers. */}}
  replicas: {{ if .Values.shadow }}{{ min 1 .Values.replicaCount }}{{ else }}{{ .Values.replicaCount }}{{ end }}
  strategy:
    {{- if or (include "allot.hasHostNetwork" .) (eq $history "claim") }}
    # There may be no spare node on which the ports are free, and a volume is attached to one node at a time.
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
    {{- else }}
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
    {{- end }}
  selector:
    matchLabels:
      {{- include "allot.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- /* Beside a shadow, YuniKorn's webhook does not take a pod with `app: yunikorn` from the default scheduler. */}}
        {{- merge (include "allot.labels" . | fromYaml) (dict "app" "yunikorn") .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: allot
      enableServiceLinks: false
      {{- if include "allot.hasHostNetwork" . }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext:
        runAsNonRoot: true
        {{- if eq $history "claim" }}
        fsGroup: 1000
        {{- end }}
        seccompProfile: { type: RuntimeDefault }
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "allot.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: allot
          image: {{ include "allot.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --kubernetes
            - --host=0.0.0.0
            - --port=9080
            {{- range .Values.schedulerNames }}
            - --scheduler-name={{ . }}
            {{- end }}
            {{- if eq $tls "issued" }}
            {{- range list "allot" "yunikorn-service" }}
            {{- $qualified := printf "%s.%s" . $.Release.Namespace }}
            {{- range list . $qualified (print $qualified ".svc") (print $qualified ".svc.cluster.local") }}
            - --tls-issue={{ . }}
            {{- end }}
            {{- end }}
            {{- /* The first two are for `kubectl port-forward`. */}}
            {{- range concat (list "localhost" "127.0.0.1") .Values.tls.extraNames }}
            - {{ print "--tls-issue=" . | quote }}
            {{- end }}
            {{- else if $tls }}
            - --tls-cert=/run/secrets/tls/tls.crt
            - --tls-key=/run/secrets/tls/tls.key
            {{- else }}
            - --allow-http
            {{- end }}
            {{- range .Values.corsOrigins }}
            - {{ print "--cors-origin=" . | quote }}
            {{- end }}
            {{- if include "allot.hasAnonymousPort" . }}
            - --anonymous-port=9081
            {{- end }}
            {{- if .Values.anonymousRead }}
            - --anonymous-read
            {{- end }}
            {{- if .Values.trustUserAnnotation }}
            - --trust-user-annotation
            {{- end }}
            {{- if .Values.shadow }}
            - --shadow
            {{- end }}
            {{- if include "allot.hasWebhook" . }}
            - --webhook
            {{- end }}
          env:
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            {{- with dig "limits" "memory" "" (.Values.resources | default dict) }}
            - name: NODE_OPTIONS
              value: --max-old-space-size={{ include "allot.heapMiB" . }}
            {{- end }}
            {{- if $history }}
            - name: ALLOT_HOME
              value: /var/lib/allot
            {{- end }}
            {{- if eq $history "claim" }}
            - name: ALLOT_HISTORY
              value: /var/lib/allot/history.db
            {{- else if $history }}
            - name: ALLOT_HISTORY
              valueFrom:
                secretKeyRef: { name: {{ quote .Values.history.secretName }}, key: {{ quote .Values.history.secretKey }} }
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: {{ $scheme }}, containerPort: 9080 }
            {{- if include "allot.hasAnonymousPort" . }}
            - { name: anonymous, containerPort: 9081 }
            {{- end }}
            {{- if include "allot.hasWebhook" . }}
            - { name: webhook, containerPort: 9089 }
            {{- end }}
          # Reading a large cluster takes a while. This allows ten minutes before the other probes begin.
          startupProbe:
            httpGet: { path: /readyz, port: {{ $scheme }}, scheme: {{ upper $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /readyz, port: {{ $scheme }}, scheme: {{ upper $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: {{ $scheme }}, scheme: {{ upper $scheme }} }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          # Requests keep coming until every node has heard that this pod has left its Services.
          lifecycle:
            preStop:
              exec: { command: [sleep, '5'] }
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          {{- if or $history (eq $tls "secret") .Values.ldap.secretName .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if $history }}
            - { name: history-{{ $history }}, mountPath: /var/lib/allot }
            {{- end }}
            {{- if eq $tls "secret" }}
            - { name: tls, mountPath: /run/secrets/tls, readOnly: true }
            {{- end }}
            {{- if .Values.ldap.secretName }}
            - { name: ldap, mountPath: /run/secrets/ldap, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or $history (eq $tls "secret") .Values.ldap.secretName .Values.extraVolumes }}
      volumes:
        {{- if eq $history "claim" }}
        - { name: history-claim, persistentVolumeClaim: { claimName: allot-history } }
        {{- else if $history }}
        - { name: history-postgres, emptyDir: {} }
        {{- end }}
        {{- if eq $tls "secret" }}
        - { name: tls, secret: { secretName: {{ quote .Values.tls.secretName }} } }
        {{- end }}
        {{- with .Values.ldap.secretName }}
        - { name: ldap, secret: { secretName: {{ quote . }} } }
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
