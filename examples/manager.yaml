# On the manager: the queue "fleet" sends jobs to the workers w1 and w2, and the queue "local" keeps them here.
# `rayferry join` puts each worker's kubeconfig in the Secret named here, in kueue-system, under the key "kubeconfig".
apiVersion: kueue.x-k8s.io/v1beta2
kind: MultiKueueCluster
metadata:
  name: w1
spec:
  clusterSource:
    kubeConfig: {locationType: Secret, location: rayferry-w1}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: MultiKueueCluster
metadata:
  name: w2
spec:
  clusterSource:
    kubeConfig: {locationType: Secret, location: rayferry-w2}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: MultiKueueConfig
metadata:
  name: fleet
spec:
  clusters: [w1, w2]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata:
  name: fleet
spec:
  controllerName: rayferry.io/dispatcher
  parameters: {apiGroup: kueue.x-k8s.io, kind: MultiKueueConfig, name: fleet}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: default
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: fleet
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks:
    - name: fleet
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: default
      # The sum of the workers' quotas.
      resources:
      - {name: cpu, nominalQuota: "32"}
      - {name: memory, nominalQuota: 128Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: fleet
  namespace: default
spec:
  clusterQueue: fleet
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: local
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: default
      resources:
      - {name: cpu, nominalQuota: "4"}
      - {name: memory, nominalQuota: 16Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: local
  namespace: default
spec:
  clusterQueue: local
