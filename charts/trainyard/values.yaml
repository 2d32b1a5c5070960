# Put before each of the three repositories below, as in example.com/you.
imageRegistry: ""
# For the operator's pods, as in [{name: registry}]. Job pods have jobs.imagePullSecrets.
imagePullSecrets: []

# The operator's image. Job pods also copy the agent out of it. An empty tag means the chart's appVersion.
# A digest (sha256:...) pins the image, whatever the tag.
image:
  repository: trainyard-operator
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent

# What a job runs when it names no image: the first without GPUs, the second with.
trainerImage:
  repository: trainyard-trainer
  tag: ""
  digest: ""
# This one needs NVIDIA's driver 580 or newer. For older drivers, take the repository trainyard-trainer-cuda12.
cudaTrainerImage:
  repository: trainyard-trainer-cuda
  tag: ""
  digest: ""

crds:
  # Install and upgrade the two CRDs. They stay after `helm uninstall`, and so do the jobs.
  enabled: true

# Where jobs run. Empty means everywhere. With a list, the operator gets a Role in each and no cluster-wide right.
watchNamespaces: []

# For jobs that name none. Empty means AWS.
s3:
  endpoint: ""
  region: ""

jobs:
  # Where the history and artifacts of jobs that name no store go, as in s3://runs/jobs. Each job uses its own keys.
  store: ""
  # For each rank, where a job gives neither a request nor a limit.
  rankRequests:
    cpu: 500m
    memory: 1Gi
  # These go before rankRequests for a rank that has a GPU. Give it its share of a node, as in {cpu: 8, memory: 64Gi}.
  gpuRankRequests: {}
  # For a Ray job's head and driver, where the job gives none.
  rayHeadRequests:
    cpu: 500m
    memory: 2Gi
  # Set the three numbers to null where the platform assigns them, as OpenShift does.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
  # Let Karpenter evict the pods of jobs that do not say. Without that, they get no SIGTERM before a spot node goes.
  interruptible: false
  # A node counts as lost when its agent, which speaks every 2 s, has been silent for this long.
  silenceSeconds: 20
  # It does after this long if the job's other pods cannot reach it either. 0 turns that off.
  # Default: 4, or 0 if silenceSeconds has been changed.
  probeSeconds: null
  # As in [{name: registry}]. The Secrets must exist in each job's namespace.
  imagePullSecrets: []
  # Fills in what neither the operator nor the job sets. Tolerations add to the job's. The container is named trainer.
  podTemplate: {}
  networkPolicy:
    # Give each job a NetworkPolicy that admits only its own pods.
    enabled: false
    # More ingress rules for it, as in a NetworkPolicy.
    extraIngress: []

# TrainingTemplates that the jobs of every namespace can name, as in {h100: {description: 8 H100s, spec: {gpusPerNode: 8}}}.
templates: {}

# The schedulerName of pods whose job sets scheduling.gang.
gang:
  volcanoScheduler: volcano
  coschedulingScheduler: scheduler-plugins-scheduler

rbac:
  # Who may list the templates above, for `trainyard templates` and --dry-run, as in [{kind: Group, name: research}].
  # A job can name a template without that right.
  templateReaders: []
  # The next two need cluster-scoped objects, so null means on without watchNamespaces and off with them.
  # Let the operator ask the API server about a pod's token when the key that signed it is not published, as on EKS.
  tokenReview: null
  # Add TrainingJobs and TrainingTemplates to Kubernetes' view, edit and admin roles.
  aggregatedRoles: null

channel:
  # The life of the certificate that the operator shows to agents. It is renewed after a third of that.
  certificateSeconds: 2592000

logging:
  format: json # or text
  level: info # debug, info, warning or error

monitoring:
  # These two need the Prometheus Operator's CRDs. The labels are those that your Prometheus selects by.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar, labelled grafana_dashboard: "1". An empty namespace means the release's.
  dashboard:
    enabled: false
    labels: {}
    namespace: ""

# The job that `helm test` runs.
helmTest:
  # Empty means the first of watchNamespaces, or else the release's.
  namespace: ""
  # Merged over its spec, as in {scheduling: {queue: team}}.
  spec: {}

# The rest is about the operator's own pods. One replica leads, and the others stand by.
replicas: 2
podDisruptionBudget:
  # Drains take one replica at a time, and are never blocked by a single one.
  enabled: true
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    memory: 1Gi
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
nodeSelector: {}
# Added to those that move a replica off a dead node after 10 s.
tolerations: []
affinity: {}
# Empty means on different nodes where possible. A constraint with no labelSelector gets the operator's.
topologySpreadConstraints: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}
extraEnv: []
