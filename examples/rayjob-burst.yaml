# For the queue of hybrid.yaml. The manager has room for one of these, so the other bursts to a worker.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: first
  labels:
    kueue.x-k8s.io/queue-name: hybrid
spec:
  managedBy: kueue.x-k8s.io/multikueue
  entrypoint: python -c "import time; time.sleep(3); print('The first job is done.')"
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          containers:
          - name: ray-head
            image: rayproject/ray:2.52.0
            resources:
              requests: {cpu: "3", memory: 2Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: second
  labels:
    kueue.x-k8s.io/queue-name: hybrid
spec:
  managedBy: kueue.x-k8s.io/multikueue
  entrypoint: python -c "import time; time.sleep(3); print('The second job is done.')"
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          containers:
          - name: ray-head
            image: rayproject/ray:2.52.0
            resources:
              requests: {cpu: "3", memory: 2Gi}
