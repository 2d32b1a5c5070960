{{- /*
Helm can create an object only if the cluster already serves its kind. So the release that brings the CRD creates the
templates in a hook, and marks them as its own. The next upgrade then adopts them as ordinary objects.
*/}}
{{- $annotations := dict "meta.helm.sh/release-name" .Release.Name "meta.helm.sh/release-namespace" .Release.Namespace }}
{{- if not (.Capabilities.APIVersions.Has "trainyard.dev/v1alpha1/TrainingTemplate") }}
{{- $_ := set $annotations "helm.sh/hook" "post-install,post-upgrade" }}
{{- end }}
{{- range $name, $template := .Values.templates }}
{{- if $template }}
---
apiVersion: trainyard.dev/v1alpha1
kind: TrainingTemplate
metadata:
  {{- include "trainyard.metadataOf" (dict "root" $ "name" $name "namespace" $.Release.Namespace "annotations" $annotations) | nindent 2 }}
{{ toYaml $template }}
{{- end }}
{{- end }}

{{- with (.Values.rbac).templateReaders }}
{{- $role := dict "root" $ "name" (include "trainyard.nameWith" (list $ "templates")) "namespace" $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "trainyard.metadataOf" $role | nindent 2 }}
rules:
  - apiGroups: [trainyard.dev]
    resources: [trainingtemplates]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "trainyard.metadataOf" $role | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ quote $role.name }}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
