# No image is published: build it from the Dockerfile, and push it where the manager can pull it.
image:
  repository: rayferry
  tag: ""  # Empty: the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads. The others stand by, and also answer the webhook and the log API.
replicas: 2

# The keys of `rayferry run --config`. The chart sets listen, tls-listen, tls-dir, shutdown-delay and
# register-log-api, and always elects a leader.
config:
  kueue-namespace: kueue-system
  log-format: json

# Sets managedBy on new jobs whose queue leads to one of rayferry's checks.
webhook:
  enabled: true
  timeoutSeconds: 5

# Serves the logs of dispatched jobs through the manager's API server.
logs:
  enabled: true

# Without cert-manager, the chart makes a certificate that lasts ten years, and keeps it across upgrades.
certManager:
  enabled: false
  issuerRef: {}  # Empty: a self-signed Issuer.

rbac:
  # Whether objects labelled rayferry.io/copy can travel with jobs. RBAC cannot select by label, so each of these
  # lets rayferry read all objects of that kind.
  copyConfigMaps: true
  copySecrets: false
  # Whether the manager can be one of its own workers, through rayferry.io/manager-queue.
  managerAsWorker: false

# Both need the Prometheus operator.
monitoring:
  serviceMonitor: false
  alerts: false
  labels: {}  # By which Prometheus selects them.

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
# For proxies, and for the files and plugins of trusted-kubeconfig-dir.
env: []
volumes: []
volumeMounts: []
