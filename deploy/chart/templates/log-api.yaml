{{- if .Values.logs.enabled }}
# The controller makes the log API's APIService, and deletes it when no replica is going to answer. This role owns it,
# so it also goes on an uninstall, or when logs are switched off.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayferry-log-api
  labels: {{- include "rayferry.labels" . | nindent 4 }}
rules:
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.logs.rayferry.io]
  verbs: [list, watch, create, patch, delete]
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [rayferry-log-api], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces], resourceNames: [{{ .Release.Namespace | quote }}], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rayferry-log-api
  labels: {{- include "rayferry.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rayferry-log-api}
{{ include "rayferry.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rayferry-log-api
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rayferry.labels" . | nindent 4 }}
rules:
- {apiGroups: [apps], resources: [deployments], resourceNames: [rayferry], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rayferry-log-api
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rayferry.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rayferry-log-api}
{{ include "rayferry.subjects" . }}
{{- end }}
