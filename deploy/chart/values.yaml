# No image is published: build it from the Dockerfile, and push it where the manager can pull it.
image:
  repository: rayferry
  tag: ""  # If it is empty, the chart's appVersion is used.
  pullPolicy: IfNotPresent
  pullSecrets: []

# One replica is the leader. The others stand by, and also answer the webhook and the log API.
replicas: 2

# These are the keys of `rayferry run --config`. The chart sets listen, tls-listen, tls-dir, shutdown-delay and
# register-log-api, and always elects a leader.
config:
  kueue-namespace: kueue-system
  log-format: json

# The webhook sets managedBy on new jobs whose queue leads to one of rayferry's checks.
webhook:
  enabled: true
  timeoutSeconds: 5

# The log API serves the logs, dashboards and shells of dispatched jobs through the manager's API server.
logs:
  enabled: true

# Without cert-manager, the chart makes a certificate that lasts ten years, and keeps it across upgrades.
certManager:
  enabled: false
  issuerRef: {}  # If it is empty, a self-signed Issuer is used.

rbac:
  # These allow objects labelled rayferry.io/copy to be copied to workers. RBAC cannot select by label, so each
  # lets rayferry read all objects of that kind. The folders of `rayferry submit` need the first.
  copyConfigMaps: true
  copySecrets: false
  # This lets rayferry change ClusterQueues, which it does only where quotaManagement is Automated.
  automateQuota: true
  # This allows the manager to be one of its own workers, through rayferry.io/manager-queue.
  managerAsWorker: false
  # This lets `rayferry exec` reach the jobs that run there.
  execOnManager: false

# The ServiceMonitor and the alerts need the Prometheus operator.
monitoring:
  serviceMonitor: false
  alerts: false
  labels: {}  # Prometheus selects both objects by these labels.
  # This puts the dashboard into a ConfigMap with the label by which Grafana's sidecar finds it.
  dashboard: false

# docs/performance.md says how much memory a fleet needs.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}
serviceAccountAnnotations: {}
# These three are for proxies, and for the files and plugins of trusted-kubeconfig-dir and access-providers.
env: []
volumes: []
volumeMounts: []
