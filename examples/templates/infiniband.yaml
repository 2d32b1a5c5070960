# Whole nodes with 8 H100s and InfiniBand. An API server has accepted its pods, but they have not run on such nodes.
# Put in your nodes' label, your RDMA device plugin's resource, your ReadWriteMany claim and your Kueue LocalQueue.
# RDMA pins memory, so the nodes' container runtime must run with LimitMEMLOCK=infinity.
apiVersion: trainyard.dev/v1alpha1
kind: TrainingTemplate
metadata: {name: infiniband}
description: 8 H100s for each pod, with InfiniBand and the shared volume at /shared
spec:
  gpusPerNode: 8
  resources:
    requests: {cpu: 88}
    limits: {memory: 1500Gi, rdma/rdma_shared_device_a: 1}
  sharedMemory: 128Gi
  env:
    - {name: NCCL_NET, value: IB} # fail without RDMA, and do not fall back to TCP
  volumes:
    - {claimName: shared, mountPath: /shared}
  nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
  tolerations:
    - {key: training, operator: Exists, effect: NoSchedule}
  scheduling: {queue: research}
  store: /shared/jobs
