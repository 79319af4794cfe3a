# shellcheck shell=bash disable=SC2154,SC2016 # steps.sh sets the variables, and jq and the pod expand the rest.
# A RayJob's program has succeeded, but its submitter lingers. It is evicted then, and does not run again.

needs_kuberay
start_afresh
submit_ray RayJob '{
  entrypoint: "true", shutdownAfterJobFinishes: true, rayClusterSpec: $cluster,
  submitterPodTemplate: {spec: {restartPolicy: "Never", terminationGracePeriodSeconds: 1, containers: [{
    name: "submitter", image: $cluster.headGroupSpec.template.spec.containers[0].image,
    command: ["bash", "-c", "ray job submit --no-wait --address http://$RAY_DASHBOARD_ADDRESS " +
      "--submission-id $RAY_JOB_SUBMISSION_ID -- true && sleep 3600"]}]}}}'
timeout=600 await "its program has succeeded" shows manager "rayjob/$job" '.status.jobStatus == "SUCCEEDED"'
check "it is still Running" shows manager "rayjob/$job" '.status.jobDeploymentStatus == "Running"'
pods=$(pods_ever)
evict
reopen manager

complete='.status | .jobDeploymentStatus == "Complete" and .jobStatus == "SUCCEEDED"'
complete_or_ran_again() { shows manager "rayjob/$job" "$complete" || (($(pods_ever) > pods)); }
await "it has ended, or started again" complete_or_ran_again
check "it did not start again" test "$(pods_ever)" == "$pods"
await "its quota is free" shows manager workloads "$(condition Finished)"
await "its pods have gone" no_worker_has_pods
check "it still has not started again" test "$(pods_ever)" == "$pods"
