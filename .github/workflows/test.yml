name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      TRAINYARD_CLUSTER: kind
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade test builds the released commit
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v4
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - name: Let the tests of Ray make their network namespaces
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - run: make demo
      - run: make e2e ARGS=tests/e2e/test_upgrade.py
      - name: Install KubeRay
        run: |
          hack/cluster run helm install kuberay kuberay-operator --repo https://ray-project.github.io/kuberay-helm/ \
            --version 1.7.0 --namespace kuberay --create-namespace --wait
      - run: make e2e ARGS="-m kuberay"
      - name: Show the cluster
        if: failure()
        run: |
          hack/cluster run kubectl get pods,trainingjobs,events --all-namespaces
          hack/cluster run kubectl logs --namespace trainyard-system --selector app.kubernetes.io/instance=trainyard --tail 200
