{{- if eq (include "allot.history" .) "claim" }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "allot.metadata" (list . "allot-history") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.history.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.history.volumeSize }}
{{- end }}
