# On the manager, after manager.yaml: the queue "hybrid" fills the manager's own queue "local" first, and then
# bursts to the workers. Install the chart with --set rbac.managerAsWorker=true.
apiVersion: kueue.x-k8s.io/v1beta2
kind: MultiKueueCluster
metadata:
  name: manager
  annotations:
    rayferry.io/manager-queue: local
    rayferry.io/tier: "0"
spec:
  clusterSource:
    # Kueue's schema demands it; rayferry does not read it.
    kubeConfig: {locationType: Secret, location: unused}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: MultiKueueConfig
metadata:
  name: hybrid
spec:
  clusters: [manager, w1, w2]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata:
  name: hybrid
spec:
  controllerName: rayferry.io/dispatcher
  parameters: {apiGroup: kueue.x-k8s.io, kind: MultiKueueConfig, name: hybrid}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: hybrid
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks:
    - name: hybrid
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: default
      # The sum of all three clusters' quotas.
      resources:
      - {name: cpu, nominalQuota: "36"}
      - {name: memory, nominalQuota: 144Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: hybrid
  namespace: default
spec:
  clusterQueue: hybrid
