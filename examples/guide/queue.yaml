# Kueue's objects for docs/guide/team.md. Put in the team's share of your cluster.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any-node}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: research}
  preemption: {withinClusterQueue: LowerPriority}
  resourceGroups:
    # Kueue admits no pod that requests a resource without a quota.
    - coveredResources: [cpu, memory, nvidia.com/gpu]
      flavors:
        - name: any-node
          resources:
            - {name: cpu, nominalQuota: 200}
            - {name: memory, nominalQuota: 2Ti}
            - {name: nvidia.com/gpu, nominalQuota: 16}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: research, namespace: research}
spec: {clusterQueue: research}
