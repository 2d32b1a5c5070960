# Small CPU pods with the default image. The tests run a job with this template.
# It needs the Secret s3 in each job's namespace, and the bucket runs.
apiVersion: trainyard.dev/v1alpha1
kind: TrainingTemplate
metadata: {name: cpu}
description: Half a core and up to 4 GiB for each pod, with history on S3
spec:
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}
  s3: {secretName: s3}
  store: s3://runs/jobs
