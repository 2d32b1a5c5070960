# Whole p5.48xlarge nodes on EKS, with Amazon's EFA. An API server has accepted its pods, but they have not run on AWS.
# Put in your bucket, a service account that may write there, and the image with EFA that docs/images.md builds.
apiVersion: trainyard.dev/v1alpha1
kind: TrainingTemplate
metadata: {name: efa}
description: 8 H100s for each pod, on p5.48xlarge with EFA
spec:
  image: example.com/you/trainyard-trainer-cuda:0.1.0-efa
  gpusPerNode: 8
  resources:
    requests: {cpu: 176}
    limits: {memory: 1800Gi, vpc.amazonaws.com/efa: 32}
  sharedMemory: 128Gi
  env:
    - {name: NCCL_NET, value: Libfabric} # fail without EFA, and do not fall back to TCP
    - {name: FI_PROVIDER, value: efa}
  nodeSelector: {node.kubernetes.io/instance-type: p5.48xlarge}
  store: s3://runs/jobs
  podTemplate:
    spec:
      serviceAccountName: training
