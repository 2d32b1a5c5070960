# An ordinary Lightning script on 2 nodes. Evict a pod: it saves, and the next attempt goes on from that step.
# Afterwards, `trainyard get lightning` fetches Lightning's logs and its last checkpoint.
apiVersion: trainyard.dev/v1alpha1
kind: TrainingJob
metadata: {name: lightning}
spec:
  nodes: 2
  script: train.py
  args: ["1000"]
  checkpoint: {uri: "s3://runs/lightning-example", everySteps: 100, automatic: true}
  s3: {secretName: s3}
  code:
    files:
      train.py: |
        import os
        import sys

        import lightning
        import torch


        class Regression(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layers = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1))

            def training_step(self, inputs):
                return torch.nn.functional.mse_loss(self.layers(inputs), inputs.sum(1, keepdim=True))

            def configure_optimizers(self):
                return torch.optim.Adam(self.parameters(), lr=0.001)


        lightning.seed_everything(0)
        trainer = lightning.Trainer(
            strategy="ddp",
            num_nodes=int(os.environ["GROUP_WORLD_SIZE"]),
            devices=int(os.environ["LOCAL_WORLD_SIZE"]),
            max_steps=int(sys.argv[1]),
            enable_progress_bar=False,
        )
        trainer.fit(Regression(), torch.utils.data.DataLoader(torch.randn(4096, 8), batch_size=32, shuffle=True))
