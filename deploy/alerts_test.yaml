# For `promtool test rules`. Each alert has a case in which it fires, and one in which it stays quiet.
rule_files: [chart/alerts.yaml]
tests:
- name: the leader goes away after ten minutes, and the standby does not take over
  interval: 1m
  input_series:
  - {series: 'rayferry_leader{pod="a"}', values: 1x10 stale}
  - {series: 'rayferry_leader{pod="b"}', values: 0x20}
  alert_rule_test:
  - {alertname: RayferryHasNoLeader, eval_time: 12m}
  - alertname: RayferryHasNoLeader
    eval_time: 14m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations: {summary: "No rayferry replica is the leader, so no job is dispatched or mirrored."}
- name: no replica reaches w1, and one reaches w2
  interval: 1m
  input_series:
  - {series: 'rayferry_cluster_active{cluster="w1",pod="a"}', values: 0x10}
  - {series: 'rayferry_cluster_active{cluster="w2",pod="a"}', values: 0x10}
  - {series: 'rayferry_cluster_active{cluster="w2",pod="b"}', values: 1x10}
  alert_rule_test:
  - alertname: RayferryClusterInactive
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: warning, cluster: w1}
      exp_annotations: {summary: "rayferry cannot use w1. Run `rayferry doctor`."}
- name: w1 answers with errors, and w2 with conflicts
  interval: 1m
  input_series:
  - {series: 'rayferry_api_requests_total{cluster="w1",code="200"}', values: 0+10x30}
  - {series: 'rayferry_api_requests_total{cluster="w1",code="503"}', values: 0+5x30}
  - {series: 'rayferry_api_requests_total{cluster="w2",code="409"}', values: 0+5x30}
  alert_rule_test:
  - alertname: RayferryRequestsFailing
    eval_time: 20m
    exp_alerts:
    - exp_labels: {severity: warning, cluster: w1}
      exp_annotations: {summary: "More than a tenth of rayferry's requests to w1 fail."}
- name: mirroring turns slow after twenty minutes
  interval: 1m
  input_series:
  - {series: 'rayferry_mirror_duration_seconds_bucket{le="10"}', values: 0+10x20 200x30}
  - {series: 'rayferry_mirror_duration_seconds_bucket{le="60"}', values: 0+10x51}
  - {series: 'rayferry_mirror_duration_seconds_bucket{le="+Inf"}', values: 0+10x51}
  alert_rule_test:
  - {alertname: RayferryMirrorSlow, eval_time: 20m}
  - alertname: RayferryMirrorSlow
    eval_time: 45m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations: {summary: "Jobs' status takes more than ten seconds to reach the manager."}
- name: both replicas see a stuck copy on w1, and one on w2 that goes after three minutes
  interval: 1m
  input_series:
  - {series: 'rayferry_stuck_copies{cluster="w1",pod="a"}', values: 1x10}
  - {series: 'rayferry_stuck_copies{cluster="w1",pod="b"}', values: 1x10}
  - {series: 'rayferry_stuck_copies{cluster="w2",pod="a"}', values: 1x3 0x7}
  alert_rule_test:
  - {alertname: RayferryCopyStuck, eval_time: 2m}
  - alertname: RayferryCopyStuck
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: warning, cluster: w1}
      exp_annotations: {summary: "The deletion of a copy on w1 does not finish. Run `rayferry doctor`."}
- name: jobs are stranded on w1, and on w2 only for three minutes
  interval: 1m
  input_series:
  - {series: 'rayferry_stranded_jobs{cluster="w1"}', values: 2x10}
  - {series: 'rayferry_stranded_jobs{cluster="w2"}', values: 1x3 0x7}
  alert_rule_test:
  - {alertname: RayferryJobsStranded, eval_time: 2m}
  - alertname: RayferryJobsStranded
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: critical, cluster: w1}
      exp_annotations: {summary: "Jobs wait for w1, which is unreachable. They wait until it returns, unless a worker-lost timeout applies to them. `rayferry doctor` shows since when. If the worker runs nothing any more, `rayferry abandon w1` starts them elsewhere."}
- name: a job is stuck in one queue, and in another only for five minutes, while many wait there
  interval: 1m
  input_series:
  - {series: 'rayferry_queue_jobs{queue_namespace="a",queue="fleet",state="stuck"}', values: 1x20}
  - {series: 'rayferry_queue_jobs{queue_namespace="b",queue="fleet",state="stuck"}', values: 1x5 0x15}
  - {series: 'rayferry_queue_jobs{queue_namespace="b",queue="fleet",state="waiting"}', values: 9x20}
  alert_rule_test:
  - {alertname: RayferryJobsStuck, eval_time: 10m}
  - alertname: RayferryJobsStuck
    eval_time: 16m
    exp_alerts:
    - exp_labels: {severity: warning, queue_namespace: a, queue: fleet}
      exp_annotations: {summary: "Jobs in a/fleet could not run even if the fleet were idle. Run `rayferry jobs -n a --state Stuck`."}
