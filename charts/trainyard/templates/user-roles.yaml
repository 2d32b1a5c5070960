{{- if include "trainyard.rbacOption" (list . "aggregatedRoles") }}
{{- range $role := list "view" "edit" "admin" }}
{{- $name := printf "%s:%s" (include "trainyard.qualifiedName" $) $role }}
{{- $labels := dict (print "rbac.authorization.k8s.io/aggregate-to-" $role) "true" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "trainyard.metadataOf" (dict "root" $ "name" $name "labels" $labels) | nindent 2 }}
rules:
  - apiGroups: [trainyard.dev]
    resources: [trainingjobs, trainingjobs/status, trainingjobs/scale, trainingtemplates]
    verbs: [get, list, watch]
  {{- if ne $role "view" }}
  # Never the status, which is the operator's state.
  - apiGroups: [trainyard.dev]
    resources: [trainingjobs]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [trainyard.dev]
    resources: [trainingjobs/scale]
    verbs: [update, patch]
  {{- end }}
  {{- if eq $role "admin" }}
  - apiGroups: [trainyard.dev]
    resources: [trainingtemplates]
    verbs: [create, update, patch, delete, deletecollection]
  {{- end }}
{{- end }}
{{- end }}
