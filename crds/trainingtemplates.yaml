# Generated from operator/trainyard/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainingtemplates.trainyard.dev
spec:
  group: trainyard.dev
  scope: Namespaced
  names:
    kind: TrainingTemplate
    plural: trainingtemplates
    singular: trainingtemplate
    shortNames:
    - tt
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: GPUs
      type: integer
      jsonPath: .spec.gpusPerNode
      priority: 0
    - name: Queue
      type: string
      jsonPath: .spec.scheduling.queue
      priority: 0
    - name: Description
      type: string
      jsonPath: .description
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Image
      type: string
      jsonPath: .spec.image
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'Defaults for the TrainingJobs that name it: where and on what they run.'
        type: object
        required:
        - spec
        properties:
          description:
            type: string
            maxLength: 1024
            description: What the template is for, as trainyard templates shows it.
          spec:
            description: What a job that names this template gets where it says nothing itself.
            properties:
              image:
                maxLength: 1024
                minLength: 1
                type: string
                description: 'Any image with Python 3.9 or newer as python3. Default: the chart''s trainer image, for CPU
                  or CUDA.'
              useImageUser:
                type: boolean
                description: 'Run as the user of the job''s own image, often root, with that user''s HOME, so that what it
                  keeps there is found. Default: the chart''s user, with a new HOME.'
              useImageEntrypoint:
                type: boolean
                description: 'Start the program through the ENTRYPOINT of the job''s own image, which must end by running
                  its arguments. Default: a trainer, script, module or command skips the ENTRYPOINT.'
              pip:
                items:
                  maxLength: 512
                  minLength: 1
                  type: string
                  x-kubernetes-validations:
                  - message: 'must not hold a password: set PIP_INDEX_URL from a Secret in env'
                    rule: '!self.matches(''://[^/ ]*:[^/ ]*@'')'
                maxItems: 128
                type: array
                description: Installed in each pod before its first start. Each is a line of a requirements file, such as
                  peft==0.17 or -r requirements.txt.
              processesPerNode:
                maximum: 256
                minimum: 1
                type: integer
                description: 'Ranks in each pod. Default: its GPUs, else 1.'
              gpusPerNode:
                maximum: 256
                minimum: 0
                type: integer
                description: GPUs for each pod.
              gpuResource:
                description: 'The name under which nodes offer GPUs. Default: nvidia.com/gpu.'
                maxLength: 253
                minLength: 1
                type: string
              resources:
                description: 'Requests and limits of each pod; GPUs named here count too. Default: the chart''s CPU and memory
                  for each rank.'
                properties:
                  requests:
                    additionalProperties:
                      maxLength: 32
                      minimum: 0
                      pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    maxProperties: 32
                    type: object
                    description: What the scheduler reserves for each pod.
                  limits:
                    additionalProperties:
                      maxLength: 32
                      minimum: 0
                      pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    maxProperties: 32
                    type: object
                    description: What each pod may use at most.
                type: object
              sharedMemory:
                maxLength: 32
                minimum: 0
                pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                x-kubernetes-int-or-string: true
                description: 'The size of /dev/shm, which counts as memory when used. Default: the memory limit, else 2Gi
                  for each rank.'
              env:
                items:
                  description: An environment variable.
                  properties:
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    value:
                      type: string
                      description: Its value. $(NAME) stands for an earlier variable.
                    valueFrom:
                      description: Where a variable's value comes from.
                      properties:
                        secretKeyRef:
                          description: A key of a Secret.
                          properties:
                            name:
                              description: Its name.
                              maxLength: 253
                              minLength: 1
                              type: string
                            optional:
                              type: boolean
                              description: Start even if it is missing.
                            key:
                              description: The key to read.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          - key
                          type: object
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          properties:
                            name:
                              description: Its name.
                              maxLength: 253
                              minLength: 1
                              type: string
                            optional:
                              type: boolean
                              description: Start even if it is missing.
                            key:
                              description: The key to read.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          - key
                          type: object
                        fieldRef:
                          description: A field of the pod.
                          properties:
                            fieldPath:
                              description: The field, such as spec.nodeName.
                              maxLength: 253
                              minLength: 1
                              type: string
                            apiVersion:
                              maxLength: 253
                              minLength: 1
                              type: string
                              description: 'The version that the path is written in. Default: v1.'
                          required:
                          - fieldPath
                          type: object
                        resourceFieldRef:
                          description: A request or limit of a container.
                          properties:
                            resource:
                              description: Which one, such as limits.memory.
                              maxLength: 253
                              minLength: 1
                              type: string
                            containerName:
                              maxLength: 253
                              minLength: 1
                              type: string
                              description: 'The container. Default: the training container.'
                            divisor:
                              maxLength: 32
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-int-or-string: true
                              description: The unit to give it in.
                          required:
                          - resource
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
                description: Environment variables, as on a container.
              envFrom:
                items:
                  description: Variables from every key of a Secret or ConfigMap.
                  properties:
                    prefix:
                      maxLength: 253
                      minLength: 1
                      type: string
                      description: Put before each key.
                    secretRef:
                      description: The Secret.
                      properties:
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        optional:
                          type: boolean
                          description: Start even if it is missing.
                      required:
                      - name
                      type: object
                    configMapRef:
                      description: The ConfigMap.
                      properties:
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        optional:
                          type: boolean
                          description: Start even if it is missing.
                      required:
                      - name
                      type: object
                  type: object
                type: array
                description: Secrets and ConfigMaps whose keys all become variables.
              volumes:
                items:
                  description: A claim or a ConfigMap, mounted in every pod.
                  properties:
                    mountPath:
                      description: Where it appears in the training container.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    claimName:
                      maxLength: 253
                      minLength: 1
                      type: string
                      description: A PersistentVolumeClaim. With several nodes it must be one that all of them can mount.
                    configMap:
                      maxLength: 253
                      minLength: 1
                      type: string
                      description: A ConfigMap, each key a file.
                    subPath:
                      maxLength: 1024
                      type: string
                      description: Mount only this path of the volume.
                    readOnly:
                      type: boolean
                      description: Mount it read-only.
                  required:
                  - mountPath
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of claimName and configMap
                    rule: has(self.claimName) != has(self.configMap)
                  - message: mountPath must start with /
                    rule: self.mountPath.startsWith('/')
                maxItems: 64
                type: array
                description: Claims and ConfigMaps to mount.
              nodeSelector:
                additionalProperties:
                  type: string
                type: object
                description: Labels that a node must have.
              tolerations:
                items:
                  description: A node taint that the pods accept.
                  properties:
                    key:
                      type: string
                      description: The taint's key. Empty means every taint.
                    operator:
                      enum:
                      - Equal
                      - Exists
                      type: string
                      description: Whether the value must be equal (the default) or the key only exist.
                    value:
                      type: string
                      description: The taint's value.
                    effect:
                      enum:
                      - ''
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                      description: The taint's effect. Empty means every effect.
                    tolerationSeconds:
                      type: integer
                      description: How long a pod stays after a NoExecute taint appears.
                  type: object
                type: array
                description: Taints that the pods accept. A GPU job already tolerates the taint named after its GPU resource.
              scheduling:
                description: How the job shares the cluster with others.
                properties:
                  queue:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: A Kueue LocalQueue in the job's namespace. No pod starts until Kueue has admitted all of
                      them.
                  gang:
                    enum:
                    - Volcano
                    - Coscheduling
                    type: string
                    description: The scheduler that is to place all pods or none. The job gets a PodGroup of its kind.
                  interruptible:
                    type: boolean
                    description: 'Let Karpenter evict the pods. Only then do they get SIGTERM before a spot node is reclaimed,
                      but it may also move them to consolidate nodes. Default: the chart''s, which is false.'
                  priorityClassName:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: The PriorityClass of the pods, which a queue and a gang follow too.
                type: object
              s3:
                description: How the job reaches S3 or a server that speaks its protocol.
                properties:
                  secretName:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: A Secret with the keys AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, optionally, AWS_SESSION_TOKEN.
                      Without one, the pod's service account is used (IRSA, Pod Identity).
                  endpoint:
                    maxLength: 2048
                    minLength: 1
                    pattern: ^https?://
                    type: string
                    x-kubernetes-validations:
                    - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                        or set hdfs.user'
                      rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                    description: 'The server''s http:// or https:// address. Default: the chart''s, else AWS.'
                  region:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: 'The region. Default: the chart''s.'
                type: object
              hdfs:
                description: How the job reaches HDFS.
                properties:
                  user:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: The user that it acts as. Programs see it as HADOOP_USER_NAME.
                  configMap:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: A ConfigMap with Hadoop's core-site.xml and hdfs-site.xml, for a nameservice or a default
                      file system. Programs see its folder as HADOOP_CONF_DIR.
                type: object
              huggingFace:
                description: How the job reaches the Hugging Face Hub.
                properties:
                  secretName:
                    description: A Secret with the key HF_TOKEN.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - secretName
                type: object
              store:
                maxLength: 2048
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                    or set hdfs.user'
                  rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                description: 'Where the job''s history and artifacts go, in a folder of the job''s own: S3, HDFS or a volume
                  that every node mounts. Default: the chart''s jobs.store, else the folder jobs under checkpoint.uri. With
                  none, the job has no store.'
              podTemplate:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Metadata and spec merged over each generated pod by Kubernetes' strategic-merge keys. The training
                  container is named trainer.
            type: object
