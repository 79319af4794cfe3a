# This workflow has not yet been run. The checks that need no Docker engine are in .ci/run.
name: kind
on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
jobs:
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
    - uses: actions/checkout@v4
    - uses: helm/kind-action@v1.14.0
      with: {install_only: true}
    - name: Make room for three clusters
      run: sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
    - run: hack/kind up
    - run: hack/kind test
    - name: Show rayferry's log
      if: failure()
      run: kubectl --kubeconfig build/kind/manager -n rayferry logs -l app.kubernetes.io/name=rayferry --tail 500
