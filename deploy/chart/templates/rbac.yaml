{{- $kinds := include "rayferry.kinds" . | fromJsonArray }}
{{- $kueue := index .Values.config "kueue-namespace" | quote }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayferry
  labels: {{- include "rayferry.labels" . | nindent 4 }}
rules:
# Its UID names this manager on the copies that it makes.
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
- apiGroups: [kueue.x-k8s.io]
  resources: [admissionchecks, clusterqueues, cohorts, localqueues, multikueueclusters, multikueueconfigs, resourceflavors]
  verbs: [list, watch]
- apiGroups: [kueue.x-k8s.io]
  resources:
  - admissionchecks/status
  {{- if index .Values.config "replace-multikueue" }}
  - multikueueclusters/status
  {{- end }}
  verbs: [patch]
{{- if .Values.rbac.automateQuota }}
- {apiGroups: [kueue.x-k8s.io], resources: [clusterqueues, clusterqueues/status], verbs: [patch]}
{{- end }}
{{- range prepend $kinds (dict "group" "kueue.x-k8s.io" "plural" "workloads") }}
- apiGroups: [{{ .group }}]
  resources: [{{ .plural }}]
  verbs: [get, list, watch, patch{{ if $.Values.rbac.managerAsWorker }}, create, delete{{ end }}]
- {apiGroups: [{{ .group }}], resources: [{{ .plural }}/status], verbs: [patch]}
{{- end }}
{{- if .Values.rbac.managerAsWorker }}
# A RayJob needs these even where RayClusters are not dispatched.
- {apiGroups: [ray.io], resources: [rayclusters], verbs: [get, list, watch, delete]}
# These show whether a copy's pods have gone, and why its operator has not started it.
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [list]}
{{- end }}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
{{- if .Values.rbac.copyConfigMaps }}
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
{{- end }}
{{- if .Values.rbac.copySecrets }}
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
{{- end }}
{{- if .Values.logs.enabled }}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- if .Values.rbac.managerAsWorker }}
- {apiGroups: [""], resources: [pods, pods/log, services/proxy], verbs: [get]}
- {apiGroups: [""], resources: [services/proxy], verbs: [create, update, delete]}
{{- if .Values.rbac.execOnManager }}
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
{{- end }}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rayferry
  labels: {{- include "rayferry.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rayferry}
{{ include "rayferry.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rayferry
  namespace: {{ $kueue }}
  labels: {{- include "rayferry.labels" . | nindent 4 }}
rules:
# The Secrets hold the workers' kubeconfigs.
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
{{- if index .Values.config "access-providers" }}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [list, watch]}
{{- end }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [rayferry], verbs: [get, list, watch, update]}
{{- if index .Values.config "replace-multikueue" }}
# These show whether Kueue's own MultiKueue is off.
- {apiGroups: [""], resources: [configmaps], verbs: [list]}
- {apiGroups: [apps], resources: [deployments], verbs: [list]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rayferry
  namespace: {{ $kueue }}
  labels: {{- include "rayferry.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rayferry}
{{ include "rayferry.subjects" . }}
{{- if .Values.logs.enabled }}
---
# With this role rayferry can tell the API server's requests to the log API from anybody else's.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rayferry-authentication-reader
  namespace: kube-system
  labels: {{- include "rayferry.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
{{ include "rayferry.subjects" . }}
{{- end }}
