{{- define "rayferry.selector" -}}
app.kubernetes.io/name: rayferry
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rayferry.labels" -}}
{{ include "rayferry.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* This is the metadata of an object in the release's namespace. A manager has one rayferry, so names are fixed. */}}
{{- define "rayferry.metadata" -}}
name: rayferry
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "rayferry.labels" . | nindent 2 }}
{{- end }}

{{- define "rayferry.subjects" -}}
subjects:
- {kind: ServiceAccount, name: rayferry, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{/* The result is not empty if anything needs the TLS port. */}}
{{- define "rayferry.tls" -}}
{{ if or .Values.webhook.enabled .Values.logs.enabled }}true{{ end }}
{{- end }}

{{/* This gives the kinds that the configuration serves, as a JSON list of {group, version, plural}. */}}
{{- define "rayferry.kinds" -}}
{{- $rows := dict }}
{{- range concat (.Files.Get "kinds.yaml" | fromYaml).kinds (index .Values.config "custom-kinds" | default list) }}
  {{- $_ := set $rows .kind . }}
{{- end }}
{{- $wanted := .Values.config.kinds | default list | join "," | lower | splitList "," | compact }}
{{- $unknown := $wanted }}
{{- $kinds := list }}
{{- range $kind, $row := $rows }}
  {{- $group := index $row "api-version" | dir }}
  {{- $plural := $row.plural | default (printf "%ss" (lower $kind)) }}
  {{- $served := empty $wanted }}
  {{- range $word := list (lower $kind) $plural }}
    {{- range list $word (printf "%s.%s" $word $group) (printf "%s/%s" $group $word) }}
      {{- $served = or $served (has . $wanted) }}
      {{- $unknown = without $unknown . }}
    {{- end }}
  {{- end }}
  {{- if $served }}
    {{- $kinds = append $kinds (dict "group" $group "version" (index $row "api-version" | base) "plural" $plural) }}
  {{- end }}
{{- end }}
{{- if $unknown }}{{ fail (printf "config.kinds: %s is not a job kind" (first $unknown)) }}{{ end }}
{{- toJson $kinds }}
{{- end }}
