"""Names that other programs rely on."""

GROUP = "trainyard.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "TrainingJob"
PLURAL = "trainingjobs"
TEMPLATE_KIND = "TrainingTemplate"
TEMPLATE_PLURAL = "trainingtemplates"

JOB_LABEL = f"{GROUP}/job"
JOB_UID_LABEL = f"{GROUP}/job-uid"  # on a RayCluster and its pods, which the job does not own directly
NODE_RANK_LABEL = f"{GROUP}/node-rank"
ROLE_LABEL = f"{GROUP}/role"
WORKER_GROUP_LABEL = f"{GROUP}/group"  # on a Ray worker's pod and on its Ray node, if the job has groups
LEADER_LABEL = f"{GROUP}/leader"  # on the operator's own pod

CONTAINER = "trainer"
INSTALLER = "trainyard-install"
UPLOADER = "trainyard-upload"
AUTOSCALER = "autoscaler"  # as KubeRay names it
TOKEN_AUDIENCE = GROUP

MAX_JOB_NAME = 50  # leaves room for a pod's suffix within a 63-character host name
