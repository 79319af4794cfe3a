# On each worker: plain Kueue, with a LocalQueue of the same name and namespace as the manager's.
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
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: default
      resources:
      - {name: cpu, nominalQuota: "16"}
      - {name: memory, nominalQuota: 64Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: fleet
  namespace: default
spec:
  clusterQueue: fleet
---
# Only for hybrid.yaml.
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: hybrid
  namespace: default
spec:
  clusterQueue: fleet
