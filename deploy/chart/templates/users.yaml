{{- define "rayferry.gatewayReadRules" -}}
- {apiGroups: [logs.rayferry.io], resources: ["*/log", "*/proxy", localqueues/summary], verbs: [get]}
{{- end }}

{{- define "rayferry.gatewayRunRules" -}}
- {apiGroups: [logs.rayferry.io], resources: ["*/proxy"], verbs: [create, update, delete]}
- {apiGroups: [logs.rayferry.io], resources: ["*/exec"], verbs: [get, create]}
{{- end }}

{{- define "rayferry.readRules" -}}
{{- range include "rayferry.kinds" . | fromJsonArray }}
- {apiGroups: [{{ .group }}], resources: [{{ .plural }}], verbs: [get, list, watch]}
{{- end }}
- {apiGroups: [kueue.x-k8s.io], resources: [localqueues, workloads], verbs: [get, list, watch]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
# With this rule `explain` can report an object that a job refers to and lacks.
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
{{ include "rayferry.gatewayReadRules" . }}
{{- end -}}

# Bind one of these two roles in a batch user's namespace. This one can only read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayferry-user
  labels: {{- include "rayferry.labels" . | nindent 4 }}
rules:
{{ include "rayferry.readRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayferry-submitter
  labels: {{- include "rayferry.labels" . | nindent 4 }}
rules:
{{ include "rayferry.readRules" . }}
{{- range include "rayferry.kinds" . | fromJsonArray }}
- {apiGroups: [{{ .group }}], resources: [{{ .plural }}], verbs: [create, update, patch, delete]}
{{- end }}
# The snapshots of folders are ConfigMaps. Some clusters let only those change an object's owners who may delete it.
- {apiGroups: [""], resources: [configmaps], verbs: [list, create, patch, delete]}
{{ include "rayferry.gatewayRunRules" . }}
---
# Whoever may read the logs of a namespace's pods through view, edit or admin may read its jobs' logs and dashboards.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayferry-log-reader
  labels: {{- include "rayferry.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
{{ include "rayferry.gatewayReadRules" . }}
---
# Whoever may run commands in a namespace's pods through edit or admin may run code in its jobs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayferry-code-runner
  labels: {{- include "rayferry.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
{{ include "rayferry.gatewayRunRules" . }}
