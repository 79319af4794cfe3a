# These are the built-in job kinds. A test checks that the program has the same list.
kinds:
- {api-version: ray.io/v1, kind: RayJob}
- {api-version: ray.io/v1, kind: RayCluster}
- {api-version: ray.io/v1, kind: RayService}
- {api-version: batch/v1, kind: Job}
- {api-version: jobset.x-k8s.io/v1alpha2, kind: JobSet}
- {api-version: kubeflow.org/v1, kind: PyTorchJob}
- {api-version: kubeflow.org/v1, kind: TFJob}
- {api-version: kubeflow.org/v1, kind: XGBoostJob}
- {api-version: kubeflow.org/v1, kind: PaddleJob}
- {api-version: kubeflow.org/v2beta1, kind: MPIJob}
- {api-version: trainer.kubeflow.org/v1alpha1, kind: TrainJob}
- {api-version: workload.codeflare.dev/v1beta2, kind: AppWrapper}
