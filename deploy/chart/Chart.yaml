apiVersion: v2
name: rayferry
description: Dispatches Kueue's jobs from a manager cluster to worker clusters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
