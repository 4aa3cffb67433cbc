{{- $clusterRole := printf "allot-%s" .Release.Namespace -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "allot.metadata" (list . "allot") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterRole }}
  labels:
    {{- include "allot.labels" . | nindent 4 }}
rules:
  # What decides where a pod can go.
  - apiGroups: ['']
    resources: [pods, nodes, namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  # Devices (DRA). The cluster need not have these resources.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, devicetaintrules, resourceclaims]
    verbs: [list, watch]
  # The sizes of gangs: coscheduling's, Volcano's and Kubernetes' own. The cluster need not have these resources.
  - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  # To show a Job as one job, and to read its holds and other changes.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  # Who calls the API, and what they may see. These two are questions: nothing is stored.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- if not .Values.shadow }}
  - apiGroups: ['']
    resources: [pods/binding]
    verbs: [create]
  # Placeholders are created and deleted, and so are victims deleted. A pod is patched to note or to enforce its time limit.
  - apiGroups: ['']
    resources: [pods]
    verbs: [create, delete, patch]
  # Where OwnerReferencesPermissionEnforcement is on, a placeholder needs this to name its owner.
  - apiGroups: ['']
    resources: [pods/finalizers]
    verbs: [update]
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Operators wait for a PodGroup's status. Volcano's definition has no subresource for it.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, podgroups/status]
    verbs: [patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups/status]
    verbs: [patch]
  # Volume binding.
  - apiGroups: ['']
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [patch]
  # A claim is patched for its finalizer, and is created and deleted for a pod's extended resources.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, patch, create, delete]
  # From Kubernetes 1.36, whoever writes an allocation to the status needs the second too.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch]
  {{- end }}
  {{- if include "allot.hasWebhook" . }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [allot-mutations]
    verbs: [get, update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [allot-validations]
    verbs: [get, update]
  # To warn of a webhook that YuniKorn has left behind.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [yunikorn-admission-controller-mutations]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $clusterRole }}
  labels:
    {{- include "allot.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $clusterRole }} }
subjects:
  - { kind: ServiceAccount, name: allot, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "allot.metadata" (list . "allot") | nindent 2 }}
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [yunikorn-defaults, yunikorn-configs]
    verbs: [get, list, watch]
  {{- if eq (include "allot.tls" .) "issued" }}
  - apiGroups: ['']
    resources: [secrets, configmaps]
    resourceNames: [allot-ca]
    verbs: [get, update]
  {{- end }}
  {{- if not .Values.shadow }}
  # Where Allot keeps the last good configuration. It creates it by an apply, which RBAC can limit by name.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [allot-last-good]
    verbs: [get, create, patch]
  # RBAC cannot limit a POST by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [allot]
    verbs: [get, list, watch, update]
  {{- end }}
  {{- if include "allot.hasWebhook" . }}
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [allot-webhook]
    verbs: [get, list, watch, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "allot.metadata" (list . "allot") | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: allot }
subjects:
  - { kind: ServiceAccount, name: allot, namespace: {{ .Release.Namespace | quote }} }
