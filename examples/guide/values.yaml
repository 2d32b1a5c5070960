# The chart's values for docs/guide/team.md. Put in your own registry and buckets.
imageRegistry: example.com/you
templates:
  cpu:
    description: Half a core for each pod, with history on S3
    spec:
      resources:
        requests: {cpu: 500m, memory: 1Gi}
      s3: {secretName: s3}
      store: s3://runs/jobs
  gpu:
    description: 8 GPUs for each pod, through the queue
    spec:
      gpusPerNode: 8
      s3: {secretName: s3}
      store: s3://runs/jobs
      scheduling: {queue: research}
rbac:
  templateReaders: [{kind: Group, name: research}]
