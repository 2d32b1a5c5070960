# Generated from operator/trainyard/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainingjobs.trainyard.dev
spec:
  group: trainyard.dev
  scope: Namespaced
  names:
    kind: TrainingJob
    plural: trainingjobs
    singular: trainingjob
    shortNames:
    - tj
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.nodes
        statusReplicasPath: .status.nodes.training
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Nodes
      type: string
      jsonPath: .status.nodes.summary
      priority: 0
    - name: Progress
      type: string
      jsonPath: .status.progress.summary
      priority: 0
    - name: Loss
      type: string
      jsonPath: .status.progress.metrics.loss
      priority: 0
    - name: Restarts
      type: integer
      jsonPath: .status.restarts
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.reason
      priority: 1
    - name: Samples/s
      type: number
      jsonPath: .status.progress.samplesPerSecond
      priority: 1
    - name: ETA
      type: string
      jsonPath: .status.progress.eta
      priority: 1
    schema:
      openAPIV3Schema:
        description: Distributed training on a group of pods.
        type: object
        required:
        - spec
        properties:
          metadata:
            type: object
          spec:
            description: What to train, and on what.
            properties:
              trainer:
                description: A built-in trainer. Name exactly one.
                properties:
                  mnist:
                    description: Classify handwritten digits with a small convolutional network.
                    properties:
                      data:
                        description: The folder, S3 prefix or HTTPS address that holds MNIST's IDX files, gzipped or not.
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                      evalData:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'Where the t10k files are. Default: beside the training files.'
                      output:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'Where checkpoint-<epoch>.pth.tar is written. Default: checkpoint.uri.'
                      initialWeights:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: A checkpoint-<epoch>.pth.tar to start from.
                      epochs:
                        default: 3
                        description: Passes over the training data.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      maxSteps:
                        minimum: 1
                        type: integer
                        description: Stop after this many optimizer steps, even in mid-epoch.
                      batchSize:
                        maximum: 1000000
                        minimum: 1
                        type: integer
                        description: 'Rows in each rank''s batch. Default: a share of globalBatchSize.'
                      globalBatchSize:
                        maximum: 100000000
                        minimum: 1
                        type: integer
                        description: 'Rows in each step, however many ranks share them. Default: 64, unless batchSize is set.'
                      learningRate:
                        default: 0.01
                        description: SGD's learning rate. It falls to zero over the second half of the run.
                        exclusiveMinimum: true
                        maximum: 1000000000000000.0
                        type: number
                        minimum: 0
                      momentum:
                        default: 0.95
                        description: SGD's Nesterov momentum.
                        exclusiveMaximum: true
                        minimum: 0
                        type: number
                        maximum: 1
                      dropout:
                        default: 0.5
                        description: The share of activations dropped in training.
                        exclusiveMaximum: true
                        minimum: 0
                        type: number
                        maximum: 1
                      precision:
                        default: fp32
                        description: The type of convolutions and matrix products; weights stay fp32. auto is bf16 where the
                          hardware has it.
                        enum:
                        - auto
                        - fp32
                        - bf16
                        type: string
                      seed:
                        default: 0
                        description: Fixes the first weights, the order of the data and dropout.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                    required:
                    - data
                    type: object
                    x-kubernetes-validations:
                    - message: give either batchSize or globalBatchSize
                      rule: '!(has(self.batchSize) && has(self.globalBatchSize))'
                  movielens:
                    description: Predicts ratings from user and movie tables, with Ray Data and Ray Train. For DLRM on click
                      data, see dlrm.
                    properties:
                      data:
                        description: CSV or Parquet with userId, movieId and rating, a ratings.dat or u.data, or a folder
                          of it, or train and eval.
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                      evalData:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'The validation ratings, in the same forms. Default: the eval folder in data, else evalShare
                          of its rows.'
                      evalShare:
                        default: 0.1
                        description: The share of the ratings that is held out for validation, where no others are given.
                        exclusiveMaximum: true
                        exclusiveMinimum: true
                        type: number
                        minimum: 0
                        maximum: 1
                      output:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'Where dlrm_model.pth, dlrm_model_best.pth and dlrm_model_epoch_<n>.pth are written.
                          Default: checkpoint.uri.'
                      initialWeights:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: One of those files to start from. Its users and movies are matched to the data's by id.
                      workers:
                        maximum: 1024
                        minimum: 1
                        type: integer
                        description: 'Ray Train workers. Default: nodes times processesPerNode; outside a job, the cluster''s
                          GPUs, else 1.'
                      epochs:
                        default: 15
                        description: Passes over the training data.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      maxSteps:
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                        description: Stop after this many optimizer steps, even in mid-epoch.
                      batchSize:
                        default: 500
                        description: Rows in each worker's batch.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      learningRate:
                        default: 0.001
                        description: Adam's first learning rate.
                        exclusiveMinimum: true
                        maximum: 1000000000000000.0
                        type: number
                        minimum: 0
                      decayEpochs:
                        default: 5
                        description: Epochs between two cuts of the learning rate.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      decayFactor:
                        default: 0.5
                        description: What each cut multiplies the learning rate by.
                        exclusiveMinimum: true
                        maximum: 1
                        type: number
                        minimum: 0
                      weightDecay:
                        default: 0.0001
                        description: Adam's weight decay. In the tables, it reaches the rows that a step uses.
                        maximum: 1
                        minimum: 0
                        type: number
                      embeddingWidth:
                        default: 64
                        description: The width of the user table and of the movie table.
                        maximum: 1024
                        minimum: 1
                        type: integer
                      layers:
                        default:
                        - 128
                        - 64
                        description: The widths of the hidden layers.
                        items:
                          maximum: 65536
                          minimum: 1
                          type: integer
                        maxItems: 16
                        type: array
                      snapshotEpochs:
                        default: 5
                        description: Epochs between two dlrm_model_epoch_<n>.pth. With 0, none is written.
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      precision:
                        default: fp32
                        description: The type of matrix products; weights stay fp32. auto is bf16 where the hardware has it.
                        enum:
                        - auto
                        - fp32
                        - bf16
                        type: string
                      seed:
                        default: 0
                        description: Fixes the split, the first weights and the order of the data, whatever the number of
                          workers.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                    required:
                    - data
                    type: object
                  dlrm:
                    description: 'DLRM: embedding tables, a bottom network, a dot interaction and a top network. For MovieLens,
                      see movielens.'
                    properties:
                      data:
                        description: 'The training rows: a HugeCTR file list, a folder of Parquet files, or one such file.'
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                      evalData:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'The evaluation rows, in the same forms. Default: the training rows, with a warning.'
                      output:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'The folder for HugeCTR''s model files. Default: checkpoint.uri.'
                      snapshotPrefix:
                        maxLength: 100
                        pattern: ^[A-Za-z0-9_.-]*$
                        type: string
                        description: What each model file's name begins with. The rest follows with no separator.
                      initialWeights:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: A _dense_<step>.model to start from, with its 0_sparse_<step>.model beside it; or a folder,
                          for its latest.
                      epochs:
                        maximum: 1000000
                        minimum: 1
                        type: integer
                        description: Passes over the training data. With maxSteps too, the run ends at whichever comes first.
                      maxSteps:
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                        description: Optimizer steps, over which the data repeats. With neither length, dlrm takes 2,020 steps
                          and dcn one epoch.
                      batchSize:
                        maximum: 1000000
                        minimum: 1
                        type: integer
                        description: 'Rows in each rank''s batch. Default: a share of globalBatchSize.'
                      globalBatchSize:
                        maximum: 100000000
                        minimum: 1
                        type: integer
                        description: 'Rows in each step, however many ranks share them. Default: 1,024, unless batchSize is
                          set.'
                      embeddingLearningRate:
                        exclusiveMinimum: true
                        maximum: 1000000000000000.0
                        type: number
                        description: 'SGD''s learning rate for the tables. Short runs gain from a much higher one. Default:
                          learningRate.'
                        minimum: 0
                      maxEvalBatches:
                        default: 1280
                        description: An evaluation reads at most this many global batches, from the first row on.
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                      precision:
                        default: fp32
                        description: The dense layers' arithmetic. auto is bf16 where the hardware has it. Weights are always
                          fp32.
                        enum:
                        - auto
                        - fp32
                        - bf16
                        type: string
                      seed:
                        default: 0
                        description: Fixes the first weights and dropout, whatever the number of ranks.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      slotSizes:
                        default:
                        - 405274
                        - 72550
                        - 55008
                        - 222734
                        - 316071
                        - 156265
                        - 220243
                        - 200179
                        - 234566
                        - 335625
                        - 278726
                        - 263070
                        - 312542
                        - 203773
                        - 145859
                        - 117421
                        - 78140
                        - 3648
                        - 156308
                        - 94562
                        - 357703
                        - 386976
                        - 238046
                        - 230917
                        - 292
                        - 156382
                        description: The number of keys of each categorical column, in the columns' order.
                        items:
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        maxItems: 256
                        minItems: 1
                        type: array
                      embeddingWidth:
                        default: 128
                        description: The width of every table and of the bottom network's output. A multiple of 4.
                        maximum: 1024
                        minimum: 4
                        multipleOf: 4
                        type: integer
                      bottomLayers:
                        default:
                        - 512
                        - 256
                        description: The widths of the bottom network's hidden layers.
                        items:
                          maximum: 65536
                          minimum: 1
                          type: integer
                        maxItems: 16
                        type: array
                      topLayers:
                        default:
                        - 1024
                        - 1024
                        - 512
                        - 256
                        description: The widths of the top network's hidden layers.
                        items:
                          maximum: 65536
                          minimum: 1
                          type: integer
                        maxItems: 16
                        type: array
                      learningRate:
                        default: 0.01
                        description: SGD's learning rate.
                        exclusiveMinimum: true
                        maximum: 1000000000000000.0
                        type: number
                        minimum: 0
                      displayEvery:
                        default: 200
                        description: Steps between lines in the log. With 0, only the last step has one.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      evalEvery:
                        default: 1000
                        description: Steps between evaluations. With 0, only the final model is evaluated.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      snapshotEvery:
                        default: 2000
                        description: Steps between sets of model files. With 0, only the final model is written.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                    required:
                    - data
                    type: object
                    x-kubernetes-validations:
                    - message: give either batchSize or globalBatchSize
                      rule: '!(has(self.batchSize) && has(self.globalBatchSize))'
                  dcn:
                    description: 'Deep & Cross Network: embedding tables, then cross layers beside a deep network.'
                    properties:
                      data:
                        description: 'The training rows: a HugeCTR file list, a folder of Parquet files, or one such file.'
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                      evalData:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'The evaluation rows, in the same forms. Default: the training rows, with a warning.'
                      output:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'The folder for HugeCTR''s model files. Default: checkpoint.uri.'
                      snapshotPrefix:
                        maxLength: 100
                        pattern: ^[A-Za-z0-9_.-]*$
                        type: string
                        description: What each model file's name begins with. The rest follows with no separator.
                      initialWeights:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: A _dense_<step>.model to start from, with its 0_sparse_<step>.model beside it; or a folder,
                          for its latest.
                      epochs:
                        maximum: 1000000
                        minimum: 1
                        type: integer
                        description: Passes over the training data. With maxSteps too, the run ends at whichever comes first.
                      maxSteps:
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                        description: Optimizer steps, over which the data repeats. With neither length, dlrm takes 2,020 steps
                          and dcn one epoch.
                      batchSize:
                        maximum: 1000000
                        minimum: 1
                        type: integer
                        description: 'Rows in each rank''s batch. Default: a share of globalBatchSize.'
                      globalBatchSize:
                        maximum: 100000000
                        minimum: 1
                        type: integer
                        description: 'Rows in each step, however many ranks share them. Default: 1,024, unless batchSize is
                          set.'
                      embeddingLearningRate:
                        exclusiveMinimum: true
                        maximum: 1000000000000000.0
                        type: number
                        description: 'SGD''s learning rate for the tables. Short runs gain from a much higher one. Default:
                          learningRate.'
                        minimum: 0
                      maxEvalBatches:
                        default: 1280
                        description: An evaluation reads at most this many global batches, from the first row on.
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                      precision:
                        default: fp32
                        description: The dense layers' arithmetic. auto is bf16 where the hardware has it. Weights are always
                          fp32.
                        enum:
                        - auto
                        - fp32
                        - bf16
                        type: string
                      seed:
                        default: 0
                        description: Fixes the first weights and dropout, whatever the number of ranks.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      slotSizes:
                        default:
                        - 39884
                        - 39043
                        - 17289
                        - 7420
                        - 20263
                        - 3
                        - 7120
                        - 1543
                        - 39884
                        - 39043
                        - 17289
                        - 7420
                        - 20263
                        - 3
                        - 7120
                        - 1543
                        - 63
                        - 63
                        - 39884
                        - 39043
                        - 17289
                        - 7420
                        - 20263
                        - 3
                        - 7120
                        - 1543
                        description: The number of keys of each categorical column, in the columns' order.
                        items:
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        maxItems: 256
                        minItems: 1
                        type: array
                      embeddingWidth:
                        default: 16
                        description: The width of every table. A multiple of 4.
                        maximum: 1024
                        minimum: 4
                        multipleOf: 4
                        type: integer
                      crossLayers:
                        default: 6
                        description: The number of cross layers.
                        maximum: 64
                        minimum: 0
                        type: integer
                      deepLayers:
                        default:
                        - 1024
                        description: The widths of the deep network's layers.
                        items:
                          maximum: 65536
                          minimum: 1
                          type: integer
                        maxItems: 16
                        minItems: 1
                        type: array
                      dropout:
                        default: 0.5
                        description: The share of each deep layer's activations that is dropped in training.
                        exclusiveMaximum: true
                        minimum: 0
                        type: number
                        maximum: 1
                      learningRate:
                        default: 0.001
                        description: SGD's learning rate.
                        exclusiveMinimum: true
                        maximum: 1000000000000000.0
                        type: number
                        minimum: 0
                      displayEvery:
                        default: 100
                        description: Steps between lines in the log. With 0, only the last step has one.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      evalEvery:
                        default: 500
                        description: Steps between evaluations. With 0, only the final model is evaluated.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      snapshotEvery:
                        default: 0
                        description: Steps between sets of model files. With 0, only the final model is written.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                    required:
                    - data
                    type: object
                    x-kubernetes-validations:
                    - message: give either batchSize or globalBatchSize
                      rule: '!(has(self.batchSize) && has(self.globalBatchSize))'
                  modernbert:
                    description: Continued masked-language-model training of ModernBERT.
                    properties:
                      model:
                        default: answerdotai/ModernBERT-base
                        description: A Hugging Face hub name, or the folder or storage prefix of a model and its tokenizer
                          in that format.
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                      data:
                        description: 'Parquet, JSON Lines, CSV or TSV: a file, a folder of files, or a folder with train,
                          eval and test splits.'
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                      evalData:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'The file or folder that is evaluated after each epoch. Default: the eval split in data,
                          or its last rows.'
                      testData:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'The file or folder that is evaluated once, at the end. Default: the test split in data,
                          if it has one.'
                      textColumn:
                        default: text
                        description: The column of the texts. Data that lacks it must be tokenised already, in a column input_ids.
                        maxLength: 256
                        minLength: 1
                        type: string
                      output:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'Where the folders model and tensorboard are written. Default: checkpoint.uri.'
                      initialWeights:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: A folder in Hugging Face format whose weights replace those of model.
                      epochs:
                        default: 3
                        description: Passes over the training data.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      maxSteps:
                        minimum: 1
                        type: integer
                        description: Stop after this many optimizer steps, even in mid-epoch.
                      batchSize:
                        default: 1
                        description: Rows in each rank's micro-batch.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      accumulationSteps:
                        default: 1
                        description: Micro-batches whose gradients make one optimizer step.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      globalBatchSize:
                        maximum: 100000000
                        minimum: 1
                        type: integer
                        description: Rows in each step, however many ranks share them. It takes the place of accumulationSteps.
                      maxLength:
                        default: 8192
                        description: Rows are cut to this many tokens, or to the model's context if that is shorter. They
                          are not padded to it.
                        maximum: 8192
                        minimum: 4
                        type: integer
                      maskProbability:
                        default: 0.15
                        description: The share of each row's tokens that is predicted.
                        exclusiveMinimum: true
                        maximum: 1
                        type: number
                        minimum: 0
                      learningRate:
                        default: 2.0e-05
                        description: AdamW's highest learning rate. After the warm-up, it falls in a straight line to zero.
                        exclusiveMinimum: true
                        maximum: 1000000000000000.0
                        type: number
                        minimum: 0
                      warmupSteps:
                        default: 100
                        description: Steps over which the learning rate rises.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      weightDecay:
                        default: 0
                        description: AdamW's weight decay, which spares biases and norms.
                        maximum: 1
                        minimum: 0
                        type: number
                      maxGradientNorm:
                        default: 1
                        description: Gradients are scaled down to this norm. 0 leaves them alone.
                        maximum: 1000000000000000.0
                        minimum: 0
                        type: number
                      precision:
                        default: auto
                        description: The type of matrix products; weights stay fp32. auto is bf16 where the hardware has it.
                        enum:
                        - auto
                        - fp32
                        - bf16
                        type: string
                      seed:
                        default: 0
                        description: Fixes the order of the data, the training masks and dropout.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                    required:
                    - data
                    type: object
                    x-kubernetes-validations:
                    - message: give either accumulationSteps or globalBatchSize
                      rule: '!has(self.globalBatchSize) || self.accumulationSteps == 1'
                  averaging:
                    description: 'Federated averaging with Ray tasks: each trains a small network on its own samples, and
                      they are averaged.'
                    properties:
                      workers:
                        default: 4
                        description: Ray tasks in each round. Each takes one CPU, and those that do not fit wait for their
                          turn.
                        maximum: 1024
                        minimum: 1
                        type: integer
                      samples:
                        default:
                        - 100
                        description: Each worker's number of samples, which is also its weight in the average. A shorter list
                          is repeated.
                        items:
                          maximum: 1000000
                          minimum: 1
                          type: integer
                        maxItems: 1024
                        minItems: 1
                        type: array
                      evalSamples:
                        default: 1000
                        description: Held-out samples, on which the average and each worker's own network are evaluated.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      output:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: 'Where averaged_model.pth is written. Default: checkpoint.uri.'
                      initialWeights:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                            or set hdfs.user'
                          rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                        description: An averaged_model.pth to start from.
                      rounds:
                        default: 1
                        description: Times that the workers train and are averaged. Each round starts from the last one's
                          average.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      epochs:
                        default: 5
                        description: Passes over a worker's samples in each round.
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 16
                        description: Samples in each worker's batch.
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      learningRate:
                        default: 0.01
                        description: SGD's learning rate.
                        exclusiveMinimum: true
                        maximum: 1000000000000000.0
                        type: number
                        minimum: 0
                      features:
                        default: 10
                        description: The network's inputs.
                        maximum: 1024
                        minimum: 1
                        type: integer
                      hiddenWidth:
                        default: 50
                        description: The width of the network's hidden layer.
                        maximum: 4096
                        minimum: 1
                        type: integer
                      seed:
                        default: 0
                        description: Fixes the first weights, the samples and their order.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                    type: object
                type: object
                x-kubernetes-validations:
                - message: 'name exactly one trainer: mnist, movielens, dlrm, dcn, modernbert or averaging'
                  rule: '[has(self.mnist), has(self.movielens), has(self.dlrm), has(self.dcn), has(self.modernbert), has(self.averaging)].filter(x,
                    x).size() == 1'
              script:
                maxLength: 1024
                minLength: 1
                type: string
                description: A Python file, started once per rank with torchrun's variables, or once as Ray's driver.
              module:
                maxLength: 253
                pattern: ^[^-./\s,][^/\s,]*$
                type: string
                description: 'A Python module, started as by python -m: once per rank, or once as Ray''s driver.'
              command:
                items:
                  type: string
                minItems: 1
                type: array
                description: 'Any command, started once per pod: torchrun, accelerate launch, a shell. On Ray it is the driver.
                  $(NAME) stands for a variable.'
              args:
                items:
                  type: string
                type: array
                description: Arguments of the script, module, command or the image's entrypoint. $(NAME) stands for a variable.
              interactive:
                description: Makes the job a warm cluster, whose pods wait for calls from Python and for trainyard submit
                  --on.
                properties:
                  idleSeconds:
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    description: 'The job ends after this long without a call. Default: 600.'
                type: object
              template:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: A TrainingTemplate of the job's namespace, else of the operator's. It fills in what the job leaves
                  out.
              code:
                description: The job's working directory.
                properties:
                  files:
                    additionalProperties:
                      maxLength: 65536
                      type: string
                    maxProperties: 64
                    minProperties: 1
                    type: object
                    description: 'Text by relative path: at most 64 files and 64 KiB in all. A file that starts with #! is
                      executable.'
                    x-kubernetes-validations:
                    - message: 'the files hold more than 64 KiB in all: put the code in an image or on a volume'
                      rule: self.map(path, size(bytes(self[path]))).sum() <= 65536
                    - message: each name must be a relative path such as train.py or models/net.py
                      rule: self.all(path, path != '' && !path.startsWith('/') && !path.startsWith('..'))
                  configMap:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: A ConfigMap, each key a file. If its only key is a tar or zip archive by its name, that is
                      unpacked.
                  uri:
                    maxLength: 2048
                    minLength: 1
                    pattern: ^s3://[^/]+/.+
                    type: string
                    x-kubernetes-validations:
                    - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                        or set hdfs.user'
                      rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                    description: A tar or zip archive on S3, fetched with the job's credentials. Every attempt runs the same
                      bytes.
                type: object
                x-kubernetes-validations:
                - message: give exactly one of files, configMap and uri
                  rule: '[has(self.files), has(self.configMap), has(self.uri)].filter(x, x).size() == 1'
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
              runtime:
                enum:
                - PyTorch
                - Ray
                type: string
                description: 'What coordinates the pods. Default: what the trainer needs, else PyTorch.'
              ray:
                description: The Ray cluster of a job whose runtime is Ray.
                properties:
                  cluster:
                    enum:
                    - Pods
                    - KubeRay
                    - External
                    type: string
                    description: 'Pods of the job''s own, a RayCluster for the KubeRay operator, or an existing cluster. Default:
                      KubeRay where its CRD is installed or a group has maxNodes, else Pods.'
                  head:
                    description: 'The pods that do not train: Ray''s head, and the pod of the driver or the submitter.'
                    properties:
                      resources:
                        description: 'Requests and limits. Default: the chart''s.'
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
                      podTemplate:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Merged over these pods after spec.podTemplate, whose resources they do not take.
                    type: object
                  groups:
                    items:
                      description: A further kind of Ray worker, beside those that the spec's nodes, gpusPerNode and resources
                        describe.
                      properties:
                        name:
                          description: The value of the label trainyard.dev/group, on the group's pods and on its Ray nodes.
                          maxLength: 40
                          pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        nodes:
                          default: 1
                          description: The group's workers. With maxNodes, it is the fewest, and may be 0.
                          maximum: 4096
                          minimum: 0
                          type: integer
                        maxNodes:
                          maximum: 4096
                          minimum: 1
                          type: integer
                          description: Lets KubeRay's autoscaler add workers up to this number when tasks wait, and remove
                            idle ones.
                        idleSeconds:
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                          description: 'How long a worker may be idle before the autoscaler removes it. Default: 60.'
                        gpusPerNode:
                          maximum: 256
                          minimum: 0
                          type: integer
                          description: 'GPUs for each pod. Default: none.'
                        resources:
                          description: 'Requests and limits of each pod. Default: the chart''s, and not the job''s.'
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
                        nodeSelector:
                          additionalProperties:
                            type: string
                          type: object
                          description: 'Labels that a node must have. Default: the job''s. An empty mapping allows any node.'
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
                          description: 'Taints that the pods accept. Default: the job''s.'
                        podTemplate:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Merged over these pods after spec.podTemplate, whose resources they do not take.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: 'workers and headgroup name the job''s main workers and its head: choose another name'
                        rule: '!(self.name in [''workers'', ''headgroup''])'
                      - message: 'a group with nodes: 0 needs maxNodes, or it would never have a worker'
                        rule: has(self.maxNodes) || self.nodes > 0
                      - message: maxNodes must be at least nodes
                        rule: '!has(self.maxNodes) || self.maxNodes >= self.nodes'
                      - message: idleSeconds is for a group with maxNodes
                        rule: has(self.maxNodes) || !has(self.idleSeconds)
                    maxItems: 16
                    type: array
                    description: Further kinds of worker, such as CPU workers for Ray Data beside GPU workers for Ray Train.
                    x-kubernetes-validations:
                    - message: the groups may have 4096 workers together
                      rule: 'self.map(group, has(group.maxNodes) ? group.maxNodes : group.nodes).sum() <= 4096'
                  dashboard:
                    default: false
                    description: Start Ray's dashboard, which its state API needs, on the head's loopback port 8265.
                    type: boolean
                  address:
                    maxLength: 2048
                    minLength: 1
                    pattern: ^https?://[^\s/?#]+[^\s?#]*$
                    type: string
                    x-kubernetes-validations:
                    - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                        or set hdfs.user'
                      rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                    description: 'External: the Ray Jobs endpoint.'
                  secretName:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: 'External: a Secret with the keys username and password, or token; and ca.crt for a private
                      authority.'
                  insecureSkipVerify:
                    default: false
                    description: 'External: accept any certificate.'
                    type: boolean
                  forwardSecrets:
                    default: false
                    description: 'External: also send the variables that come from Secrets. Whoever can list that cluster''s
                      jobs can read them.'
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: 'address and cluster: External go together'
                  rule: has(self.address) == (has(self.cluster) && self.cluster == 'External')
                - message: 'secretName, insecureSkipVerify and forwardSecrets are for cluster: External'
                  rule: has(self.address) || !(has(self.secretName) || self.insecureSkipVerify || self.forwardSecrets)
                - message: credentials are only sent to an https:// address
                  rule: '!has(self.address) || self.address.startsWith(''https://'') || !(has(self.secretName) || self.forwardSecrets)'
                - message: 'an external Ray cluster has its own workers: leave groups out'
                  rule: '!(has(self.address) && has(self.groups))'
                - message: each group needs a name of its own
                  rule: '!has(self.groups) || self.groups.all(one, self.groups.exists_one(other, other.name == one.name))'
                - message: 'maxNodes needs KubeRay''s autoscaler: install KubeRay and set ray.cluster: KubeRay, or leave maxNodes
                    out'
                  rule: '!(has(self.cluster) && self.cluster == ''Pods'' && has(self.groups) && self.groups.exists(group,
                    has(group.maxNodes)))'
              nodes:
                default: 1
                description: 'Pods that train: PyTorch''s nodes, or Ray''s workers. With elastic, it is the most.'
                maximum: 4096
                minimum: 1
                type: integer
              elastic:
                description: Lets the job train on any number of nodes from minNodes to nodes, which may then be edited at
                  any time.
                properties:
                  minNodes:
                    description: The fewest nodes that the job trains on. With fewer, it waits.
                    maximum: 4096
                    minimum: 1
                    type: integer
                  multipleOf:
                    maximum: 4096
                    minimum: 1
                    type: integer
                    description: 'The job trains only on multiples of this many nodes. Default: 1.'
                required:
                - minNodes
                type: object
                x-kubernetes-validations:
                - message: minNodes must be a multiple of multipleOf
                  rule: '!has(self.multipleOf) || self.minNodes % self.multipleOf == 0'
              spareNodes:
                maximum: 256
                minimum: 0
                type: integer
                description: Further pods that wait, installed and warm, to take a lost one's rank. They hold GPUs as the
                  others do.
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
              checkpoint:
                description: Where and how often the built-in trainers, and scripts that use trainyard_checkpoint, save their
                  state.
                properties:
                  uri:
                    description: A folder on S3, on HDFS or on a volume that every node mounts. Programs see it as TRAINYARD_CHECKPOINT_URI.
                    maxLength: 2048
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                        or set hdfs.user'
                      rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                  everySteps:
                    minimum: 1
                    type: integer
                    description: Save after this many steps.
                  everySeconds:
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    description: 'Save after this much time. Default: 300, unless everySteps is set.'
                  keep:
                    default: 3
                    description: How many checkpoints stay.
                    maximum: 1000
                    minimum: 1
                    type: integer
                  resume:
                    default: Matching
                    description: 'Which checkpoint of another job to go on from: one with the same model, data and parameters,
                      or any that fits.'
                    enum:
                    - Matching
                    - Any
                    type: string
                  automatic:
                    type: boolean
                    description: Make an unedited transformers or Lightning Trainer save, resume and report, and keep its
                      output folder.
                  memory:
                    type: boolean
                    description: 'Also keep snapshots in the pods'' memory, so that a fault costs about one step. Default:
                      true.'
                required:
                - uri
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
              artifacts:
                description: Files that outlive the pods. They go to the job's store as the program writes them, and are put
                  back on every node before each attempt.
                properties:
                  paths:
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: 'name a folder or a file in the pod, such as out or /tmp/model.pt: not the whole working
                          directory, and with no ''..'''
                        rule: '!self.matches(''(^|/)[.][.](/|$)|^[./]*$|://'')'
                    maxItems: 32
                    minItems: 1
                    type: array
                    description: Folders or files, absolute or relative to the working directory.
                  resume:
                    description: Arguments that tell the program to go on from its own files.
                    properties:
                      when:
                        description: A file or folder. The arguments are added to each attempt that starts with it in place.
                        maxLength: 512
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: 'name a folder or a file in the pod, such as out or /tmp/model.pt: not the whole working
                            directory, and with no ''..'''
                          rule: '!self.matches(''(^|/)[.][.](/|$)|^[./]*$|://'')'
                      args:
                        description: The arguments, which go after the job's own.
                        items:
                          type: string
                        maxItems: 64
                        minItems: 1
                        type: array
                    required:
                    - when
                    - args
                    type: object
                  from:
                    maxLength: 2048
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: 'must not hold a password or a signature: put the keys in a Secret and name it in s3.secretName,
                        or set hdfs.user'
                      rule: '!self.matches(''^[A-Za-z0-9]+://[^/]*@'') && !self.contains(''X-Amz-Signature='')'
                    description: 'Another job whose artifacts this one starts from: its name if it has the same store, or
                      its status.store.'
                  quietSeconds:
                    maximum: 3600
                    minimum: 1
                    type: integer
                    description: 'The files count as a whole set once none has changed for this long. Make it longer than
                      any pause within one of the program''s checkpoints. Default: 5.'
                  waitSeconds:
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    description: 'If the last upload keeps failing, the pods wait this long for the files to be copied out.
                      Then the job fails. Default: 1800.'
                type: object
              progress:
                description: How to read progress from a program that does not report it.
                properties:
                  logPattern:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: 'A regular expression, searched for in each line of output. The named groups step and total
                      are the progress, and any other is a metric: step (?P<step>[0-9]+)/(?P<total>[0-9]+) loss (?P<loss>[0-9.]+)'
                  totalSteps:
                    maximum: 9007199254740991
                    minimum: 1
                    type: integer
                    description: The number of steps in all, for a program that does not say.
                type: object
              restart:
                description: What happens after a fault.
                properties:
                  maxFailures:
                    default: 3
                    description: Failures of the program to restart after, counted since the last checkpoint or snapshot at
                      a later step. Evictions, preemptions, lost nodes and suspensions do not count.
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  inPlace:
                    default: true
                    description: Restart the ranks inside their pods. If false, every attempt gets new pods.
                    type: boolean
                  preload:
                    items:
                      maxLength: 253
                      pattern: ^[^-./\s,][^/\s,]*$
                      type: string
                    maxItems: 64
                    type: array
                    description: 'Modules that each pod imports once, so that a restart need not: torch, transformers. Default:
                      what a built-in trainer needs, or the well-known modules that the first attempt has imported.'
                  fatalExitCodes:
                    items:
                      maximum: 255
                      minimum: 1
                      type: integer
                    maxItems: 255
                    type: array
                    description: Exit codes that fail the job at once. Death by a signal counts as 128 plus its number.
                  holdSeconds:
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                    description: Keep the pods, and their GPUs, this long before the job fails for good, so that trainyard
                      shell can enter.
                type: object
                default: {}
              timeouts:
                description: How long the job may wait, stall and run.
                properties:
                  startupSeconds:
                    default: 1800
                    description: The job fails if a pod is not ready this long after it was scheduled.
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  gangSeconds:
                    default: 900
                    description: A group of which only a part has been scheduled for this long gives its pods back and tries
                      later. Not under scheduling.queue or scheduling.gang.
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  graceSeconds:
                    default: 120
                    description: Time to save between SIGTERM and SIGKILL.
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  activeSeconds:
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    description: The job saves and fails after this long, not counting suspension or time in a queue.
                  progressSeconds:
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    description: The job is restarted if its reported step stands still for this long. Unset, 300 s only raise
                      a warning.
                type: object
                default: {}
              suspend:
                default: false
                description: Save, stop and remove the pods. While this is true, every field but runtime and ray.cluster may
                  be edited.
                type: boolean
              ttlSecondsAfterFinished:
                maximum: 2147483647
                minimum: 0
                type: integer
                description: 'Delete the job and its pods this long after its end. Default: never.'
              podTemplate:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Metadata and spec merged over each generated pod by Kubernetes' strategic-merge keys. The training
                  container is named trainer.
            type: object
            x-kubernetes-validations:
            - message: give at most one of trainer, script, module and command
              rule: '[has(self.trainer), has(self.script), has(self.module), has(self.command)].filter(x, x).size() <= 1'
            - message: 'a trainer takes no args: set its parameters under trainer'
              rule: '!(has(self.trainer) && has(self.args))'
            - message: 'nothing to run: give a trainer, script, module or command, or an image with its own entrypoint'
              rule: has(self.trainer) || has(self.script) || has(self.module) || has(self.command) || has(self.interactive)
                || has(self.image) || has(self.template)
            - message: 'timeouts.progressSeconds needs the agent: give the image''s entrypoint as command'
              rule: has(self.trainer) || has(self.script) || has(self.module) || has(self.command) || has(self.interactive)
                || !has(self.timeouts.progressSeconds)
            - message: 'pip and progress need the agent: give the image''s entrypoint as command'
              rule: has(self.trainer) || has(self.script) || has(self.module) || has(self.command) || has(self.interactive)
                || !(has(self.pip) || has(self.progress))
            - message: 'store and artifacts need the agent: give the image''s entrypoint as command'
              rule: has(self.trainer) || has(self.script) || has(self.module) || has(self.command) || has(self.interactive)
                || !(has(self.store) || has(self.artifacts))
            - message: 'the files of an external Ray cluster are out of reach: leave artifacts out'
              rule: '!(has(self.artifacts) && has(self.ray) && has(self.ray.address))'
            - message: 'artifacts.resume is for programs that take args: a trainer resumes from checkpoint.uri'
              rule: '!(has(self.artifacts) && has(self.artifacts.resume) && has(self.trainer))'
            - message: 'Ray needs a driver: give a trainer, script, module or command'
              rule: 'has(self.trainer) || has(self.script) || has(self.module) || has(self.command) || has(self.interactive)
                || !(has(self.runtime) ? self.runtime == ''Ray'' : has(self.trainer) && (has(self.trainer.movielens) || has(self.trainer.averaging)))'
            - message: 'ray is for Ray jobs: set runtime to Ray'
              rule: '!has(self.ray) || (has(self.runtime) ? self.runtime == ''Ray'' : has(self.trainer) && (has(self.trainer.movielens)
                || has(self.trainer.averaging)))'
            - message: 'an external Ray cluster schedules its own jobs: leave scheduling.queue and scheduling.gang out'
              rule: '!(has(self.ray) && has(self.ray.address) && has(self.scheduling)) || !(has(self.scheduling.queue) ||
                has(self.scheduling.gang))'
            - message: 'Kueue admits a fixed number of pods: leave out either maxNodes or scheduling.queue'
              rule: '!(has(self.ray) && has(self.scheduling) && has(self.scheduling.queue) && has(self.ray.groups) && self.ray.groups.exists(group,
                has(group.maxNodes)))'
            - message: Kueue admits a job with at most 6 ray.groups
              rule: '!(has(self.ray) && has(self.scheduling) && has(self.scheduling.queue) && has(self.ray.groups) && size(self.ray.groups)
                > 6)'
            - message: 'elastic is for a job with one kind of worker: leave it out, and give a group maxNodes'
              rule: '!(has(self.elastic) && has(self.ray) && has(self.ray.groups))'
            - message: 'a warm cluster''s client sends its files only to the pods that are there: leave maxNodes out'
              rule: '!(has(self.interactive) && has(self.ray) && has(self.ray.groups) && self.ray.groups.exists(group, has(group.maxNodes)))'
            - message: 'movielens and averaging run on Ray, and the other trainers on PyTorch: leave runtime out'
              rule: '!has(self.trainer) || !has(self.runtime) || (self.runtime == ''Ray'') == (has(self.trainer.movielens)
                || has(self.trainer.averaging))'
            - message: restart.preload works with a trainer, script or module, but not with a command or an entrypoint
              rule: '!has(self.restart.preload) || has(self.trainer) || has(self.script) || has(self.module) || has(self.interactive)'
            - message: nodes must be at least elastic.minNodes
              rule: '!has(self.elastic) || self.elastic.minNodes <= self.nodes'
            - message: nodes must be a multiple of elastic.multipleOf
              rule: '!has(self.elastic) || !has(self.elastic.multipleOf) || self.nodes % self.elastic.multipleOf == 0'
            - message: 'an image''s own entrypoint cannot be given another rank or size: for elastic and spareNodes, give
                the entrypoint as command'
              rule: has(self.trainer) || has(self.script) || has(self.module) || has(self.command) || has(self.interactive)
                || !(has(self.elastic) || has(self.spareNodes) && self.spareNodes > 0)
            - message: 'elastic and spareNodes go on in the pods that are there: leave restart.inPlace out'
              rule: self.restart.inPlace || !(has(self.elastic) || has(self.spareNodes) && self.spareNodes > 0)
            - message: 'Ray replaces a lost worker while the driver runs on: leave spareNodes out'
              rule: '!has(self.spareNodes) || self.spareNodes == 0 || !(has(self.runtime) ? self.runtime == ''Ray'' : has(self.trainer)
                && (has(self.trainer.movielens) || has(self.trainer.averaging)))'
            - message: 'the workers of a KubeRay or an external cluster are not the job''s to add and remove: use ray.cluster:
                Pods'
              rule: '!(has(self.elastic) && has(self.ray)) || !(has(self.ray.address) || has(self.ray.cluster) && self.ray.cluster
                != ''Pods'')'
            - message: 'movielens and averaging learn something else with another number of workers: leave elastic out'
              rule: '!(has(self.elastic) && has(self.trainer)) || !(has(self.trainer.movielens) || has(self.trainer.averaging))'
            - message: 'a warm cluster has no program of its own: leave it out, and run it with trainyard submit --on'
              rule: '!has(self.interactive) || !(has(self.trainer) || has(self.script) || has(self.module) || has(self.command)
                || has(self.args))'
            - message: 'a warm cluster keeps its pods and their ranks: leave elastic, spareNodes and restart.inPlace out'
              rule: '!has(self.interactive) || self.restart.inPlace && !(has(self.elastic) || has(self.spareNodes) && self.spareNodes
                > 0)'
            - message: 'calls cannot reach the nodes of an external Ray cluster: leave ray.address out'
              rule: '!(has(self.interactive) && has(self.ray) && has(self.ray.address))'
            - message: 'restart.holdSeconds needs the agent: give the image''s entrypoint as command'
              rule: has(self.trainer) || has(self.script) || has(self.module) || has(self.command) || has(self.interactive)
                || !has(self.restart.holdSeconds)
            - rule: 'oldSelf.suspend || (has(self.trainer) ? has(oldSelf.trainer) && self.trainer == oldSelf.trainer : !has(oldSelf.trainer))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .trainer
            - rule: 'oldSelf.suspend || (has(self.script) ? has(oldSelf.script) && self.script == oldSelf.script : !has(oldSelf.script))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .script
            - rule: 'oldSelf.suspend || (has(self.module) ? has(oldSelf.module) && self.module == oldSelf.module : !has(oldSelf.module))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .module
            - rule: 'oldSelf.suspend || (has(self.command) ? has(oldSelf.command) && self.command == oldSelf.command : !has(oldSelf.command))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .command
            - rule: 'oldSelf.suspend || (has(self.args) ? has(oldSelf.args) && self.args == oldSelf.args : !has(oldSelf.args))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .args
            - rule: 'oldSelf.suspend || (has(self.interactive) ? has(oldSelf.interactive) && self.interactive == oldSelf.interactive
                : !has(oldSelf.interactive))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .interactive
            - rule: 'oldSelf.suspend || (has(self.template) ? has(oldSelf.template) && self.template == oldSelf.template :
                !has(oldSelf.template))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .template
            - rule: 'oldSelf.suspend || (has(self.code) ? has(oldSelf.code) && self.code == oldSelf.code : !has(oldSelf.code))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .code
            - rule: 'oldSelf.suspend || (has(self.pip) ? has(oldSelf.pip) && self.pip == oldSelf.pip : !has(oldSelf.pip))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .pip
            - rule: 'oldSelf.suspend || (has(self.image) ? has(oldSelf.image) && self.image == oldSelf.image : !has(oldSelf.image))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .image
            - rule: 'oldSelf.suspend || (has(self.useImageUser) ? has(oldSelf.useImageUser) && self.useImageUser == oldSelf.useImageUser
                : !has(oldSelf.useImageUser))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .useImageUser
            - rule: 'oldSelf.suspend || (has(self.useImageEntrypoint) ? has(oldSelf.useImageEntrypoint) && self.useImageEntrypoint
                == oldSelf.useImageEntrypoint : !has(oldSelf.useImageEntrypoint))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .useImageEntrypoint
            - rule: '(has(self.runtime) ? self.runtime == ''Ray'' : has(self.trainer) && (has(self.trainer.movielens) || has(self.trainer.averaging)))
                == (has(oldSelf.runtime) ? oldSelf.runtime == ''Ray'' : has(oldSelf.trainer) && (has(oldSelf.trainer.movielens)
                || has(oldSelf.trainer.averaging)))'
              message: 'cannot be changed: delete the job and apply it again'
              fieldPath: .runtime
            - rule: 'oldSelf.suspend || (has(self.ray) ? has(oldSelf.ray) && self.ray == oldSelf.ray : !has(oldSelf.ray))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .ray
            - rule: 'has(oldSelf.elastic) || oldSelf.suspend || (has(self.nodes) ? has(oldSelf.nodes) && self.nodes == oldSelf.nodes
                : !has(oldSelf.nodes))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first. trainyard scale does that
                for you, and an elastic job needs none of it'
              fieldPath: .nodes
            - rule: 'oldSelf.suspend || (has(self.elastic) ? has(oldSelf.elastic) && self.elastic == oldSelf.elastic : !has(oldSelf.elastic))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .elastic
            - rule: 'oldSelf.suspend || (has(self.spareNodes) ? has(oldSelf.spareNodes) && self.spareNodes == oldSelf.spareNodes
                : !has(oldSelf.spareNodes))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .spareNodes
            - rule: 'oldSelf.suspend || (has(self.processesPerNode) ? has(oldSelf.processesPerNode) && self.processesPerNode
                == oldSelf.processesPerNode : !has(oldSelf.processesPerNode))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .processesPerNode
            - rule: 'oldSelf.suspend || (has(self.gpusPerNode) ? has(oldSelf.gpusPerNode) && self.gpusPerNode == oldSelf.gpusPerNode
                : !has(oldSelf.gpusPerNode))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .gpusPerNode
            - rule: 'oldSelf.suspend || (has(self.gpuResource) ? self.gpuResource : has(self.template) ? '''' : ''nvidia.com/gpu'')
                == (has(oldSelf.gpuResource) ? oldSelf.gpuResource : has(oldSelf.template) ? '''' : ''nvidia.com/gpu'')'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .gpuResource
            - rule: 'oldSelf.suspend || (has(self.resources) ? has(oldSelf.resources) && self.resources == oldSelf.resources
                : !has(oldSelf.resources))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .resources
            - rule: 'oldSelf.suspend || (has(self.sharedMemory) ? has(oldSelf.sharedMemory) && self.sharedMemory == oldSelf.sharedMemory
                : !has(oldSelf.sharedMemory))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .sharedMemory
            - rule: 'oldSelf.suspend || (has(self.env) ? has(oldSelf.env) && self.env == oldSelf.env : !has(oldSelf.env))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .env
            - rule: 'oldSelf.suspend || (has(self.envFrom) ? has(oldSelf.envFrom) && self.envFrom == oldSelf.envFrom : !has(oldSelf.envFrom))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .envFrom
            - rule: 'oldSelf.suspend || (has(self.volumes) ? has(oldSelf.volumes) && self.volumes == oldSelf.volumes : !has(oldSelf.volumes))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .volumes
            - rule: 'oldSelf.suspend || (has(self.nodeSelector) ? has(oldSelf.nodeSelector) && self.nodeSelector == oldSelf.nodeSelector
                : !has(oldSelf.nodeSelector))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .nodeSelector
            - rule: 'oldSelf.suspend || (has(self.tolerations) ? has(oldSelf.tolerations) && self.tolerations == oldSelf.tolerations
                : !has(oldSelf.tolerations))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .tolerations
            - rule: 'oldSelf.suspend || (has(self.scheduling) ? has(oldSelf.scheduling) && self.scheduling == oldSelf.scheduling
                : !has(oldSelf.scheduling))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .scheduling
            - rule: 'oldSelf.suspend || (has(self.s3) ? has(oldSelf.s3) && self.s3 == oldSelf.s3 : !has(oldSelf.s3))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .s3
            - rule: 'oldSelf.suspend || (has(self.hdfs) ? has(oldSelf.hdfs) && self.hdfs == oldSelf.hdfs : !has(oldSelf.hdfs))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .hdfs
            - rule: 'oldSelf.suspend || (has(self.huggingFace) ? has(oldSelf.huggingFace) && self.huggingFace == oldSelf.huggingFace
                : !has(oldSelf.huggingFace))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .huggingFace
            - rule: 'oldSelf.suspend || (has(self.checkpoint) ? has(oldSelf.checkpoint) && self.checkpoint == oldSelf.checkpoint
                : !has(oldSelf.checkpoint))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .checkpoint
            - rule: 'oldSelf.suspend || (has(self.store) ? has(oldSelf.store) && self.store == oldSelf.store : !has(oldSelf.store))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .store
            - rule: 'oldSelf.suspend || (has(self.artifacts) ? has(oldSelf.artifacts) && self.artifacts == oldSelf.artifacts
                : !has(oldSelf.artifacts))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .artifacts
            - rule: 'oldSelf.suspend || (has(self.progress) ? has(oldSelf.progress) && self.progress == oldSelf.progress :
                !has(oldSelf.progress))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .progress
            - rule: 'oldSelf.suspend || (has(self.restart.inPlace) ? has(oldSelf.restart.inPlace) && self.restart.inPlace
                == oldSelf.restart.inPlace : !has(oldSelf.restart.inPlace))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .restart.inPlace
            - rule: 'oldSelf.suspend || (has(self.restart.preload) ? has(oldSelf.restart.preload) && self.restart.preload
                == oldSelf.restart.preload : !has(oldSelf.restart.preload))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .restart.preload
            - rule: 'oldSelf.suspend || (has(self.restart.fatalExitCodes) ? has(oldSelf.restart.fatalExitCodes) && self.restart.fatalExitCodes
                == oldSelf.restart.fatalExitCodes : !has(oldSelf.restart.fatalExitCodes))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .restart.fatalExitCodes
            - rule: 'oldSelf.suspend || (has(self.podTemplate) ? has(oldSelf.podTemplate) && self.podTemplate == oldSelf.podTemplate
                : !has(oldSelf.podTemplate))'
              message: 'cannot be changed unless the job is suspended: set suspend to true first'
              fieldPath: .podTemplate
            - rule: '(has(self.ray) && has(self.ray.cluster) ? self.ray.cluster : '''') == (has(oldSelf.ray) && has(oldSelf.ray.cluster)
                ? oldSelf.ray.cluster : '''')'
              message: 'cannot be changed: delete the job and apply it again'
              fieldPath: .ray.cluster
          status:
            description: What the job is doing, and why.
            properties:
              phase:
                enum:
                - Pending
                - Running
                - Restarting
                - Suspended
                - Succeeded
                - Failed
                type: string
                description: Where the job stands.
              reason:
                description: Why the job is in its phase, in one word.
                type: string
              message:
                description: Why the job is in its phase, in a sentence.
                type: string
              conditions:
                description: One condition for each phase that can be waited for.
                items:
                  description: One fact about the job, for kubectl wait.
                  properties:
                    type:
                      description: The phase that the condition is about.
                      type: string
                    status:
                      description: Whether the job is in that phase.
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                    reason:
                      description: The job's reason when this last changed.
                      type: string
                    message:
                      description: The job's message when this last changed.
                      type: string
                    lastTransitionTime:
                      description: When this last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                type: integer
                description: The generation of the spec that this status answers.
              attempt:
                description: Starts of the whole group, from 1.
                type: integer
              failures:
                description: Attempts ended by the program, and Ray workers that it brought down.
                type: integer
              disruptions:
                description: Attempts ended, and Ray workers taken, by the cluster.
                type: integer
              restarts:
                description: Attempts begun because of a failure or a disruption.
                type: integer
              resizes:
                type: integer
                description: How often an elastic job has gone on at another size.
              template:
                description: The job's template as it was when the job first started, or when it was last resumed after an
                  edit.
                properties:
                  name:
                    description: The template's name.
                    type: string
                  namespace:
                    description: The namespace in which it was found.
                    type: string
                  generation:
                    description: The template's generation at that time.
                    type: integer
                  spec:
                    description: The template's spec at that time.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  jobDigest:
                    description: A digest of the job's own spec at that time, which shows whether the job has been edited
                      since.
                    type: string
                required:
                - name
                - namespace
                - generation
                - spec
                type: object
              nodes:
                description: How much of the group is there.
                properties:
                  ready:
                    description: Pods that train or are ready to.
                    type: integer
                  desired:
                    description: Pods that the job asks for.
                    type: integer
                  training:
                    type: integer
                    description: Pods that have a rank in the running attempt.
                  spare:
                    type: integer
                    description: Further pods that are ready, in a job that is elastic or has spares.
                  summary:
                    description: Ready and desired, as kubectl get shows them.
                    type: string
                required:
                - ready
                - desired
                - summary
                type: object
              progress:
                description: What the program last reported.
                properties:
                  step:
                    type: integer
                    description: Optimizer steps done.
                  totalSteps:
                    type: integer
                    description: Optimizer steps in all.
                  percent:
                    type: integer
                    description: The share of steps done.
                  etaSeconds:
                    type: integer
                    description: Time left at the recent pace.
                  samplesPerSecond:
                    type: number
                    description: Throughput of the whole job.
                  metrics:
                    additionalProperties:
                      type: string
                    type: object
                    description: The last value of each metric.
                  summary:
                    type: string
                    description: Steps, as kubectl get shows them.
                  eta:
                    type: string
                    description: Time left, as kubectl get shows it.
                  updateTime:
                    format: date-time
                    type: string
                    description: When any of this last changed.
                type: object
              checkpoint:
                description: The last complete checkpoint.
                properties:
                  uri:
                    description: Where the checkpoint is. It is empty if the job has resumed from memory before its first
                      checkpoint.
                    type: string
                  step:
                    type: integer
                    description: The step at which it was taken.
                  resumedFrom:
                    enum:
                    - Memory
                    - Storage
                    type: string
                    description: Whether the program last went on from a snapshot in memory or from a checkpoint in storage.
                required:
                - uri
                type: object
              resumedFrom:
                description: The checkpoint that the program last went on from.
                properties:
                  uri:
                    description: Where the checkpoint is, or the word memory for a snapshot.
                    type: string
                  step:
                    type: integer
                    description: The step at which it was taken.
                  job:
                    type: string
                    description: The job that wrote it, if that was another one.
                required:
                - uri
                type: object
              output:
                type: string
                description: Where the final model is.
              store:
                type: string
                description: The job's own folder in its store, which holds its history and artifacts.
              storeEndpoint:
                type: string
                description: The S3 server of that store, unless it is AWS.
              artifacts:
                description: The last whole set of artifacts.
                properties:
                  number:
                    description: The set's number in the job's store.
                    type: integer
                  files:
                    description: How many files the set has.
                    type: integer
                  bytes:
                    description: The size of those files together.
                    type: integer
                  time:
                    description: When the set was stored.
                    format: date-time
                    type: string
                required:
                - number
                - files
                - bytes
                - time
                type: object
              notKept:
                type: string
                description: What is not reaching the store at the moment, and why.
              attempts:
                items:
                  description: One start of the whole group.
                  properties:
                    number:
                      description: The attempt's number, from 1.
                      type: integer
                    nodes:
                      description: How many nodes trained.
                      type: integer
                    startTime:
                      description: When the ranks were told to start.
                      format: date-time
                      type: string
                    endTime:
                      format: date-time
                      type: string
                      description: When the attempt was over.
                    firstStep:
                      type: integer
                      description: The first step that the program reported.
                    lastStep:
                      type: integer
                      description: The last step that the program reported. It is set when the attempt ends.
                    reason:
                      type: string
                      description: Why the attempt ended, in one word.
                    message:
                      type: string
                      description: Why the attempt ended, in a sentence.
                  required:
                  - number
                  - nodes
                  - startTime
                  type: object
                type: array
                description: The last 10 attempts, the oldest first.
              rayCluster:
                enum:
                - Pods
                - KubeRay
                - External
                type: string
                description: Which kind of Ray cluster was chosen. It stays for the job's life.
              kubeRayPods:
                items:
                  type: string
                type: array
                description: For each node rank, the name of the pod that KubeRay made for it, or an empty string.
              lastFailure:
                description: What last ended an attempt.
                properties:
                  reason:
                    description: The cause, in one word.
                    type: string
                  message:
                    description: The details, such as the end of the traceback.
                    type: string
                  rank:
                    type: integer
                    description: The rank that failed first, if it was one rank.
                  pod:
                    type: string
                    description: The pod in which the failure began.
                  node:
                    type: string
                    description: That pod's node.
                  exitCode:
                    type: integer
                    description: The exit code, if the process exited.
                  signal:
                    type: string
                    description: The signal, if one killed the process.
                  time:
                    format: date-time
                    type: string
                    description: When the operator learnt of the failure.
                required:
                - reason
                - message
                type: object
              straggler:
                description: The rank that the others keep waiting for.
                properties:
                  rank:
                    description: The slow rank.
                    type: integer
                  pod:
                    description: Its pod.
                    type: string
                  node:
                    type: string
                    description: That pod's node.
                  costPercent:
                    description: The share of the last 30 s that the job would have saved without the delay.
                    type: integer
                  place:
                    type: string
                    description: The line of the program at which the rank spends the most time beyond what the others do.
                required:
                - rank
                - pod
                - costPercent
                type: object
              warnings:
                items:
                  type: string
                type: array
                description: The reasons of the warnings that the last attempt raised, which outlast their Events here.
              time:
                description: Where the time went, suspension aside. It is brought up to date whenever anything else changes.
                properties:
                  queuedSeconds:
                    description: 'Waiting for pods: at the start, after a suspension, and in a queue.'
                    type: integer
                  trainingSeconds:
                    description: With every rank running.
                    type: integer
                  recoveringSeconds:
                    description: From a fault to the next attempt's first step.
                    type: integer
                  goodputPercent:
                    type: number
                    description: The share of training and recovering that went into work that was kept. Training on half
                      of nodes counts half.
                  lostSteps:
                    type: integer
                    description: Steps that were done again after restarts.
                required:
                - queuedSeconds
                - trainingSeconds
                - recoveringSeconds
                type: object
              startTime:
                format: date-time
                type: string
                description: When the operator first saw the job.
              completionTime:
                format: date-time
                type: string
                description: When the job succeeded or failed.
              group:
                description: 'The operator''s own record of the current attempt. Not an interface: read the other fields.'
                properties:
                  version:
                    description: The format of this record.
                    type: integer
                  stage:
                    enum:
                    - Dormant
                    - Assembling
                    - Running
                    - Stopping
                    type: string
                    description: Whether there are no pods, or the ranks are to wait, run or stop.
                  since:
                    description: When this stage began, in seconds since 1970.
                    type: number
                  members:
                    description: The group's members, in the order of their ids.
                    items:
                      description: One member of the group. A member outlives its pods.
                      properties:
                        id:
                          description: The member's number in its job. The names of its pods and its host name follow from
                            it.
                          type: integer
                        role:
                          description: 'What the member does: worker, head, driver or submitter.'
                          type: string
                        group:
                          type: string
                          description: The group that a Ray worker belongs to.
                        serial:
                          description: Which of the member's successive pods is the current one. The pod's name follows from
                            it.
                          type: integer
                        rank:
                          type: integer
                          description: The member's node rank. A member without one takes no part in the attempt.
                        pod:
                          type: string
                          description: The name of the current pod, if KubeRay made it.
                        joining:
                          description: Whether the member's lost pod is being replaced while the attempt goes on.
                          type: boolean
                      required:
                      - id
                      - role
                      type: object
                    type: array
                  serials:
                    description: For each member, its serial. The first release reads this in place of members.
                    items:
                      type: integer
                    type: array
                  specDigest:
                    description: A digest of the spec that the pods were built from. From version 2 on, it begins with its
                      version.
                    type: string
                  admission:
                    description: Which of the job's successive Workloads and PodGroups is the current one. Their name follows
                      from this.
                    type: integer
                  causes:
                    additionalProperties:
                      type: integer
                    description: Faults that the job has gone on after, by reason.
                    type: object
                  avoid:
                    description: Nodes that new pods stay away from if they can.
                    items:
                      type: string
                    type: array
                  streak:
                    description: What has gone wrong since the last checkpoint or snapshot at a later step.
                    properties:
                      step:
                        description: The step of that checkpoint or snapshot.
                        type: integer
                      snapshotIn:
                        type: integer
                        description: The attempt that took it, if it is a snapshot.
                      stuck:
                        description: Failures of the later attempts, which have started from that snapshot and have taken
                          no further one.
                        type: integer
                      failures:
                        description: The failures that count against maxFailures.
                        type: integer
                      hardware:
                        description: Hardware faults that were counted as disruptions.
                        type: integer
                      idle:
                        description: Failed attempts in a row that made no progress.
                        type: integer
                      node:
                        type: string
                        description: The node on which the last failure began.
                    type: object
                  clock:
                    description: The seconds that the job has spent on each activity, counted up to the last write.
                    properties:
                      at:
                        description: When the last write was, in seconds since 1970.
                        type: number
                      queued:
                        description: See time.queuedSeconds.
                        type: number
                      held:
                        description: The part of queued in which a queue or a gang scheduler held the job back.
                        type: number
                      training:
                        description: See time.trainingSeconds.
                        type: number
                      recovering:
                        description: See time.recoveringSeconds.
                        type: number
                      recoveringBefore:
                        type: number
                        description: The value of recovering when the last fault came.
                      wasted:
                        description: The part of training that no checkpoint kept.
                        type: number
                      short:
                        description: The part of training that the nodes which an elastic job lacked would have done.
                        type: number
                      lostSteps:
                        description: See time.lostSteps.
                        type: integer
                      setback:
                        description: How far an attempt had come, until it is known from where the next one goes on.
                        properties:
                          reached:
                            description: The last step that the attempt did.
                            type: integer
                          kept:
                            description: The step from which the next attempt was expected to go on.
                            type: integer
                          secondsPerStep:
                            description: The attempt's pace.
                            type: number
                        required:
                        - reached
                        - kept
                        type: object
                      stepped:
                        description: Whether this attempt's time to its first step has been booked.
                        type: boolean
                    required:
                    - at
                    type: object
                  code:
                    description: The code that the job's first pod got from its ConfigMap or from S3.
                    properties:
                      digest:
                        description: The code's SHA-256.
                        maxLength: 64
                        type: string
                      version:
                        maxLength: 1024
                        type: string
                        description: The object's version, if its bucket keeps them.
                    required:
                    - digest
                    type: object
                  ray:
                    description: What the operator remembers of a Ray job only.
                    properties:
                      head:
                        type: string
                        description: The UID of the head's pod.
                      address:
                        type: string
                        description: The address of the head's pod.
                      joining:
                        description: The ids of the members that are joining. The first release reads this in place of members.
                        items:
                          type: integer
                        type: array
                      lost:
                        description: The best-known cause of the stop that is under way.
                        properties:
                          kind:
                            description: The fault's place in the order of blame.
                            enum:
                            - Request
                            - Disruption
                            - Resize
                            - Limit
                            - Signal
                            - Error
                            - Hang
                            - Communication
                            type: string
                          summary:
                            description: The fault in one line.
                            type: string
                          failure:
                            description: What last ended an attempt.
                            properties:
                              reason:
                                description: The cause, in one word.
                                type: string
                              message:
                                description: The details, such as the end of the traceback.
                                type: string
                              rank:
                                type: integer
                                description: The rank that failed first, if it was one rank.
                              pod:
                                type: string
                                description: The pod in which the failure began.
                              node:
                                type: string
                                description: That pod's node.
                              exitCode:
                                type: integer
                                description: The exit code, if the process exited.
                              signal:
                                type: string
                                description: The signal, if one killed the process.
                              time:
                                format: date-time
                                type: string
                                description: When the operator learnt of the failure.
                            required:
                            - reason
                            - message
                            type: object
                          fatal:
                            description: Whether another attempt would fail in the same way.
                            type: boolean
                          graceful:
                            description: Whether every rank is still able to save.
                            type: boolean
                        required:
                        - kind
                        - summary
                        - failure
                        type: object
                      lostAt:
                        type: number
                        description: When the last loss of a worker or a submitter was counted.
                      replacementJoinedAt:
                        type: number
                        description: When the last of the pods that replace that loss joined.
                      progressAt:
                        type: number
                        description: When the step that the status shows was reported.
                      completedAt:
                        type: number
                        description: When the driver was seen to have finished, and the workers were asked for their last
                          progress.
                      serial:
                        description: Which of the job's successive RayClusters is the current one. The RayCluster's name follows
                          from this.
                        type: integer
                      adopted:
                        description: For each member, the pod that KubeRay made for it. The first release reads this in place
                          of members.
                        items:
                          type: string
                        type: array
                      dismissed:
                        description: KubeRay's pods that have been members and still exist.
                        items:
                          type: string
                        type: array
                    type: object
                  round:
                    description: The operator's latest question to the nodes, whether their files form a whole set of artifacts.
                    properties:
                      number:
                        description: The round's number, which becomes that of its set. It never repeats in a job.
                        type: integer
                      askedAt:
                        type: number
                        description: When the nodes were asked. It is unset while no round is under way.
                      final:
                        description: Whether the attempt's processes had ended by then.
                        type: boolean
                      agreed:
                        description: Whether every node has said yes, so that the first member is to write the set.
                        type: boolean
                      closedAt:
                        type: number
                        description: Since when the attempt stores no further set.
                    type: object
                  size:
                    description: What the operator remembers only of a job that is elastic or has spares.
                    properties:
                      full:
                        description: The value of nodes when the job first started. A Trainer's global batch is that of so
                          many nodes.
                        type: integer
                      trained:
                        description: How many nodes trained last.
                        type: integer
                      shares:
                        type: integer
                        description: The number of equal parts that the program's batch has. The job trains only on sizes
                          that divide it.
                      target:
                        type: integer
                        description: The size that a resize under way is to reach.
                      settleBy:
                        type: number
                        description: Until when a suspension waits for the attempt after a resize, since only memory has the
                          newest state.
                      gatheringSince:
                        type: number
                        description: Since when enough pods have been ready to start, or to grow.
                      lostAt:
                        description: When the last disruption was counted.
                        type: number
                      hold:
                        description: For how many seconds after that the job does not grow.
                        type: number
                      retryAt:
                        type: number
                        description: No pod without a rank is created before this time.
                      refusal:
                        type: string
                        description: Why the API server last refused such a pod.
                      nextSerial:
                        description: The serial of the next member that is added, so that no pod's name is used twice.
                        type: integer
                      imports:
                        type: string
                        description: The modules that the training pods keep warm, with spaces between them.
                    type: object
                  snapshotsSince:
                    description: Snapshots of attempts before this one are not to be resumed.
                    type: integer
                  frugal:
                    description: Whether the job has run out of memory, and so has neither snapshots nor a warm parent that
                      it did not name.
                    type: boolean
                  addresses:
                    description: By member id, the address of each pod that had a rank at the last start, if members probe
                      each other.
                    items:
                      type: string
                    type: array
                  closing:
                    type: string
                    description: Why a warm cluster is ending, as a reason.
                  address:
                    type: string
                    description: Rank 0's address.
                  resumeFrom:
                    type: string
                    description: The last checkpoint when the ranks started.
                  retryAt:
                    type: number
                    description: No pod is created and no rank started before this time.
                  partialSince:
                    type: number
                    description: Since when some pods have had a node and others have found none.
                  suspectedAt:
                    type: number
                    description: When a rank lost touch with its peers, while no cause has shown.
                  hungAt:
                    type: number
                    description: When the ranks were asked for their stacks.
                  heldAt:
                    type: number
                    description: Since when the job has failed for good, and keeps its pods for restart.holdSeconds.
                  fault:
                    description: The best-known cause of the stop that is under way.
                    properties:
                      kind:
                        description: The fault's place in the order of blame.
                        enum:
                        - Request
                        - Disruption
                        - Resize
                        - Limit
                        - Signal
                        - Error
                        - Hang
                        - Communication
                        type: string
                      summary:
                        description: The fault in one line.
                        type: string
                      failure:
                        description: What last ended an attempt.
                        properties:
                          reason:
                            description: The cause, in one word.
                            type: string
                          message:
                            description: The details, such as the end of the traceback.
                            type: string
                          rank:
                            type: integer
                            description: The rank that failed first, if it was one rank.
                          pod:
                            type: string
                            description: The pod in which the failure began.
                          node:
                            type: string
                            description: That pod's node.
                          exitCode:
                            type: integer
                            description: The exit code, if the process exited.
                          signal:
                            type: string
                            description: The signal, if one killed the process.
                          time:
                            format: date-time
                            type: string
                            description: When the operator learnt of the failure.
                        required:
                        - reason
                        - message
                        type: object
                      fatal:
                        description: Whether another attempt would fail in the same way.
                        type: boolean
                      graceful:
                        description: Whether every rank is still able to save.
                        type: boolean
                    required:
                    - kind
                    - summary
                    - failure
                    type: object
                  ranSeconds:
                    description: How long the ranks had run when the fault came.
                    type: number
                  warned:
                    description: Reasons of the warnings raised in this attempt.
                    items:
                      type: string
                    type: array
                required:
                - stage
                - since
                - serials
                - clock
                type: object
            type: object
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 50 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')
          message: 'the name becomes part of host names: use at most 50 lower-case letters, digits and dashes, starting with
            a letter'
