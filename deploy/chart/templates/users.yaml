# Bind this role in a batch user's namespace. Kueue's batch-user role lets them submit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayferry-user
  labels: {{- include "rayferry.labels" . | nindent 4 }}
rules:
{{- range include "rayferry.kinds" . | fromJsonArray }}
- {apiGroups: [{{ .group }}], resources: [{{ .plural }}], verbs: [get, list, watch]}
{{- end }}
- {apiGroups: [kueue.x-k8s.io], resources: [localqueues, workloads], verbs: [get, list, watch]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
# With this rule `explain` can report an object that a job refers to and lacks.
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
- {apiGroups: [logs.rayferry.io], resources: ["*/log"], verbs: [get]}
---
# Whoever may read the logs of a namespace's pods through view, edit or admin may read those of its jobs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayferry-log-reader
  labels: {{- include "rayferry.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [logs.rayferry.io], resources: ["*/log"], verbs: [get]}
