{{- if eq (include "allot.tls" .) "issued" }}
# Allot fills in this Secret and this ConfigMap. Since the chart holds no key, rendering it again changes nothing.
apiVersion: v1
kind: Secret
metadata:
  {{- include "allot.metadata" (list . "allot-ca") | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "allot.metadata" (list . "allot-ca") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "allot.metadata" (list . "allot-ca-reader") | nindent 2 }}
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [allot-ca]
    verbs: [get]
---
# The ConfigMap holds only the authority's public certificate, which every client needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "allot.metadata" (list . "allot-ca-reader") | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: allot-ca-reader }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: 'system:authenticated' }
{{- end }}
