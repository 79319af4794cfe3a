# This replaces Ray's own image. The node mounts the conda environment RAY, which would take a minute to import.
FROM debian:12-slim
ARG RAY
# KubeRay's probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends procps wget && rm -rf /var/lib/apt/lists/*
COPY sitecustomize.py /opt/quiet/
ENV PATH=$PATH:$RAY/bin PYTHONPATH=/opt/quiet RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=nowhere
# These settings suit a small and busy machine.
ENV RAY_DASHBOARD_STARTUP_TIMEOUT_S=300 RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT=300 \
    RAY_agent_register_timeout_ms=300000 RAY_raylet_start_wait_time_s=300 \
    RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES=200000000
