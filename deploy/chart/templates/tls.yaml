{{- /* The certificate and all who trust it are in one file, because each call of genCA makes another. */}}
{{- if include "rayferry.tls" . }}
{{- $host := printf "rayferry.%s.svc" .Release.Namespace }}
{{- $trust := dict }}
{{- $annotations := dict }}
{{- if .Values.certManager.enabled }}
{{- $annotations = dict "cert-manager.io/inject-ca-from" (printf "%s/rayferry" .Release.Namespace) }}
{{- if not .Values.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "rayferry.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "rayferry.metadata" . | nindent 2 }}
spec:
  secretName: rayferry
  commonName: rayferry
  dnsNames: [{{ $host }}]
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "kind" "Issuer" "name" "rayferry") | toJson }}
{{- else }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace "rayferry").data }}
{{- if not $data }}
  {{- $authority := genCA "rayferry-ca" 3650 }}
  {{- $server := genSignedCert "rayferry" nil (list $host) 3650 $authority }}
  {{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $server.Cert) "tls.key" (b64enc $server.Key) }}
{{- end }}
{{- $trust = dict "caBundle" (index $data "ca.crt") }}
apiVersion: v1
kind: Secret
metadata: {{- include "rayferry.metadata" . | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
{{- if .Values.webhook.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Webhooks are called in the order of these names, and Kueue's, which labels jobs for a default LocalQueue, must be first.
  name: zz-rayferry
  labels: {{- include "rayferry.labels" . | nindent 4 }}
  annotations: {{ toJson $annotations }}
webhooks:
- name: managed-by.rayferry.io
  admissionReviewVersions: [v1]
  sideEffects: None
  # A job that is none of ours must not depend on us. One of ours that slips through is rejected, never run.
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
  objectSelector:
    matchExpressions:
    - {key: kueue.x-k8s.io/queue-name, operator: Exists}
    - {key: kueue.x-k8s.io/multikueue-origin, operator: DoesNotExist}
  {{- $service := dict "name" "rayferry" "namespace" .Release.Namespace "port" 443 "path" "/mutate" }}
  {{- $client := merge (dict "service" $service) $trust | toJson }}
  clientConfig: {{ $client }}
  rules:
  {{- range include "rayferry.kinds" . | fromJsonArray }}
  - {operations: [CREATE], apiGroups: [{{ .group }}], apiVersions: [{{ .version }}], resources: [{{ .plural }}]}
  {{- end }}
# This one only warns of an edit that restarts a job. The updates of Kueue and rayferry never wait for it.
- name: edits.rayferry.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
  matchConditions:
  - name: changes-a-dispatched-job
    expression: >-
      has(oldObject.metadata.annotations) && 'rayferry.io/attempt' in oldObject.metadata.annotations &&
      object.spec != oldObject.spec
  - name: is-by-a-user
    expression: >-
      request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:rayferry' &&
      !request.userInfo.username.startsWith('system:serviceaccount:{{ index .Values.config "kueue-namespace" }}:')
  clientConfig: {{ $client }}
  rules:
  {{- range include "rayferry.kinds" . | fromJsonArray }}
  - {operations: [UPDATE], apiGroups: [{{ .group }}], apiVersions: [{{ .version }}], resources: [{{ .plural }}]}
  {{- end }}
{{- end }}
{{- end }}
