# With no managedBy, and in a queue with no check, a RayJob is run by the manager's own KubeRay.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: on-the-manager
  labels:
    kueue.x-k8s.io/queue-name: local
spec:
  entrypoint: >-
    python -c "import ray; print(sum(ray.get([ray.remote(lambda n: n * n).remote(n) for n in range(10)])))"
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
              requests: {cpu: "1", memory: 2Gi}
