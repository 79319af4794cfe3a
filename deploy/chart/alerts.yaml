groups:
- name: rayferry
  rules:
  - alert: RayferryHasNoLeader
    expr: absent(rayferry_leader == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No rayferry replica is the leader, so no job is dispatched or mirrored.
  - alert: RayferryClusterInactive
    expr: max by (cluster) (rayferry_cluster_active) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: rayferry cannot use {{ $labels.cluster }}. Run `rayferry doctor`.
  - alert: RayferryJobsStranded
    expr: max by (cluster) (rayferry_stranded_jobs) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Jobs wait for {{ $labels.cluster }}, which is unreachable. They wait until it returns, unless a worker-lost timeout applies to them. `rayferry doctor` shows since when. If the worker runs nothing any more, `rayferry abandon {{ $labels.cluster }}` starts them elsewhere.
  - alert: RayferryJobsStuck
    expr: max by (queue_namespace, queue) (rayferry_queue_jobs{state="stuck"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Jobs in {{ $labels.queue_namespace }}/{{ $labels.queue }} could not run even if the fleet were idle. Run `rayferry jobs -n {{ $labels.queue_namespace }} --state Stuck`.
  - alert: RayferryRequestsFailing
    expr: |
      sum by (cluster) (rate(rayferry_api_requests_total{code=~"0|401|429|5.."}[5m]))
        / sum by (cluster) (rate(rayferry_api_requests_total[5m])) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: More than a tenth of rayferry's requests to {{ $labels.cluster }} fail.
  - alert: RayferryMirrorSlow
    expr: histogram_quantile(0.9, sum by (le) (rate(rayferry_mirror_duration_seconds_bucket[5m]))) > 10
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Jobs' status takes more than ten seconds to reach the manager.
  - alert: RayferryCopyStuck
    expr: max by (cluster) (rayferry_stuck_copies) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The deletion of a copy on {{ $labels.cluster }} does not finish. Run `rayferry doctor`.
