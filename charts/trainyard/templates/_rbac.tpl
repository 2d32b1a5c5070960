{{/* Takes the root context and a key of rbac. Not empty if that is on, which by default it is in a cluster-wide install. */}}
{{- define "trainyard.rbacOption" -}}
{{- $values := (index . 0).Values -}}
{{- $choice := get ($values.rbac | default dict) (index . 1) -}}
{{- if kindIs "bool" $choice | ternary $choice (empty $values.watchNamespaces) }}on{{ end -}}
{{- end -}}

{{/*
A role and its binding: in a namespace if one is given, else in the whole cluster.
Takes root, name, rules (YAML) and account, and optionally what trainyard.metadataOf takes.
*/}}
{{- define "trainyard.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "trainyard.metadataOf" . | nindent 2 }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "trainyard.metadataOf" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote .name }}
subjects:
  - kind: ServiceAccount
    name: {{ quote .account }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end -}}

{{/* In the release's namespace: the channel's certificate authority, the election, the leader's label, and the shared templates. */}}
{{- define "trainyard.ownRules" -}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "trainyard.name" . }}-ca]
  verbs: [get]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "trainyard.name" . }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, patch]
- apiGroups: [trainyard.dev]
  resources: [trainingtemplates]
  verbs: [get]
{{- end -}}

{{/* Where jobs run. */}}
{{- define "trainyard.jobRules" -}}
- apiGroups: [trainyard.dev]
  resources: [trainingjobs]
  verbs: [get, list, watch, delete]
- apiGroups: [trainyard.dev]
  resources: [trainingtemplates]
  verbs: [get]
# Some clusters ask for the right to update finalizers of whoever sets blockOwnerDeletion.
- apiGroups: [trainyard.dev]
  resources: [trainingjobs/status, trainingjobs/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [services, configmaps]
  verbs: [create]
# Only Events say why a pod's volume does not mount.
- apiGroups: [""]
  resources: [events]
  verbs: [create, list]
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [list, create, deletecollection]
- apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [create, deletecollection]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [get]
{{- if (.Values.jobs.networkPolicy).enabled }}
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [create]
{{- end }}
{{- end -}}

{{- define "trainyard.tokenRules" -}}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end -}}

{{- define "trainyard.testRules" -}}
- apiGroups: [trainyard.dev]
  resources: [trainingjobs]
  verbs: [create, get, list, watch, delete]
{{- end -}}
