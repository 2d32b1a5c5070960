{{/*
The fields of trainyard.settings.Settings.

`helm upgrade --reuse-values` renders with the old chart's defaults, where newer values are missing. Hence the
parentheses, here and in the other templates: (.Values.a).b is empty when there is no a.
*/}}
{{- define "trainyard.settings" -}}
name: {{ include "trainyard.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
agentImage: {{ include "trainyard.image" (list . .Values.image) | quote }}
trainerImage: {{ include "trainyard.image" (list . .Values.trainerImage) | quote }}
cudaTrainerImage: {{ include "trainyard.image" (list . .Values.cudaTrainerImage) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- with .Values.s3.endpoint }}
s3Endpoint: {{ quote . }}
{{- end }}
{{- with .Values.s3.region }}
s3Region: {{ quote . }}
{{- end }}
{{- with .Values.jobs.store }}
store: {{ quote . }}
{{- end }}
{{- range $field := list "rankRequests" "gpuRankRequests" "rayHeadRequests" }}
{{ $field }}:
  {{- range $name, $value := get $.Values.jobs $field | default dict }}
  {{ $name }}: {{ quote $value }}
  {{- else }} {}
  {{- end }}
{{- end }}
podSecurityContext: {{ toJson (.Values.jobs.podSecurityContext | default dict) }}
interruptible: {{ .Values.jobs.interruptible | default false }}
silenceSeconds: {{ .Values.jobs.silenceSeconds }}
{{- if kindIs "invalid" .Values.jobs.probeSeconds }}
probeSeconds: {{ eq (float64 .Values.jobs.silenceSeconds) 20.0 | ternary 4 0 }}
{{- else }}
probeSeconds: {{ .Values.jobs.probeSeconds }}
{{- end }}
watchNamespaces: {{ toJson (.Values.watchNamespaces | default list) }}
podTemplate: {{ include "trainyard.jobPodTemplate" . }}
networkPolicy: {{ (.Values.jobs.networkPolicy).enabled | default false }}
extraIngress: {{ toJson ((.Values.jobs.networkPolicy).extraIngress | default list) }}
volcanoScheduler: {{ (.Values.gang).volcanoScheduler | default "volcano" | quote }}
coschedulingScheduler: {{ (.Values.gang).coschedulingScheduler | default "scheduler-plugins-scheduler" | quote }}
logFormat: {{ (.Values.logging).format | default "json" }}
logLevel: {{ (.Values.logging).level | default "info" }}
certificateSeconds: {{ (.Values.channel).certificateSeconds | default 2592000 | int64 }}
{{- end -}}

{{- define "trainyard.jobPodTemplate" -}}
{{- $template := deepCopy (.Values.jobs.podTemplate | default dict) -}}
{{- with .Values.jobs.imagePullSecrets -}}
{{- $spec := $template.spec | default dict -}}
{{- $_ := set $spec "imagePullSecrets" (concat ($spec.imagePullSecrets | default list) . | uniq) -}}
{{- $_ := set $template "spec" $spec -}}
{{- end -}}
{{ toJson $template }}
{{- end -}}
