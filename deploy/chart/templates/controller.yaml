{{- $tls := include "rayferry.tls" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "rayferry.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "rayferry.metadata" . | nindent 2 }}
data:
  rayferry.yaml: | {{- toYaml .Values.config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "rayferry.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "rayferry.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "rayferry.labels" . | fromYaml) .Values.podLabels | toJson }}
      {{- /* The file is read once, so a change to it must restart the pods. */}}
      annotations: {{ merge (dict "rayferry.io/config" (toYaml .Values.config | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: rayferry
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: rayferry
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - run
        - --config=/etc/rayferry/config/rayferry.yaml
        - --listen=[$(POD_IP)]:8080
        {{- if $tls }}
        - --tls-listen=[$(POD_IP)]:9443
        - --tls-dir=/etc/rayferry/tls
        - --shutdown-delay=10s
        {{- end }}
        {{- if .Values.logs.enabled }}
        - --register-log-api={{ .Release.Namespace }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: 8080}
        {{- if $tls }}
        - {name: https, containerPort: 9443}
        {{- end }}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 5
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        resources: {{ toJson .Values.resources }}
        env:
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        {{- range .Values.env }}
        - {{ toJson . }}
        {{- end }}
        volumeMounts:
        - {name: config, mountPath: /etc/rayferry/config, readOnly: true}
        {{- if $tls }}
        - {name: tls, mountPath: /etc/rayferry/tls, readOnly: true}
        {{- end }}
        {{- range .Values.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
      volumes:
      - {name: config, configMap: {name: rayferry}}
      {{- if $tls }}
      - {name: tls, secret: {secretName: rayferry}}
      {{- end }}
      {{- range .Values.volumes }}
      - {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "rayferry.selector" . | nindent 12 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "rayferry.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "rayferry.selector" . | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "rayferry.metadata" . | nindent 2 }}
spec:
  selector: {{- include "rayferry.selector" . | nindent 4 }}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
  {{- if $tls }}
  - {name: https, port: 443, targetPort: https}
  {{- end }}
  {{- if .Values.logs.enabled }}
  # The controller registers the port on which it listens.
  - {name: logs, port: 9443, targetPort: https}
  {{- end }}
