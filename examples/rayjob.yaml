# An ordinary RayJob. The queue label and managedBy send it to a worker.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: on-a-worker
  labels:
    kueue.x-k8s.io/queue-name: fleet
spec:
  managedBy: kueue.x-k8s.io/multikueue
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
    workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          containers:
          - name: ray-worker
            image: rayproject/ray:2.52.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
