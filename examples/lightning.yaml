# A Lightning script on 2 nodes. Evict a pod: it saves to S3, and the next attempt goes on from that step.
apiVersion: trainyard.dev/v1alpha1
kind: TrainingJob
metadata: {name: lightning}
spec:
  nodes: 2
  script: train.py
  args: ["1000"]
  checkpoint: {uri: "s3://runs/lightning-example", everySteps: 100}
  s3: {secretName: s3}
  code:
    files:
      train.py: |
        import os
        import signal
        import sys
        import tempfile
        from pathlib import Path

        import lightning
        import torch
        from trainyard_agent import report, report_resumed
        from trainyard_checkpoint.storage import locate

        RUN = locate(os.environ["TRAINYARD_CHECKPOINT_URI"])
        STORED = RUN / "last.ckpt"  # a write replaces it whole or not at all
        LOCAL = Path(tempfile.mkdtemp()) / "last.ckpt"
        EVERY = int(os.environ["TRAINYARD_CHECKPOINT_EVERY_STEPS"])


        class Regression(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layers = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1))

            def training_step(self, inputs):
                return torch.nn.functional.mse_loss(self.layers(inputs), inputs.sum(1, keepdim=True))

            def configure_optimizers(self):
                return torch.optim.Adam(self.parameters(), lr=0.001)


        class Resumable(lightning.Callback):
            asked_to_stop = False

            def on_train_start(self, trainer, module):
                # Lightning's own handler saves nothing, and starts a collective wherever the signal finds a rank.
                signal.signal(signal.SIGTERM, lambda *_: setattr(self, "asked_to_stop", True))
                if trainer.global_step:
                    report_resumed(STORED.uri, trainer.global_step)

            def on_train_batch_end(self, trainer, module, outputs, batch, index):
                step = trainer.global_step
                report(step=step, total_steps=trainer.max_steps, loss=outputs["loss"])
                stop = trainer.strategy.reduce_boolean_decision(self.asked_to_stop, all=False)
                if stop or step % EVERY == 0 or step == trainer.max_steps:
                    trainer.save_checkpoint(LOCAL)
                    if trainer.is_global_zero:
                        STORED.write(LOCAL.read_bytes())
                        report(checkpoint=STORED.uri)
                        print(f"Saved step {step}" + " before stopping" * stop)
                if stop:
                    trainer.strategy.barrier()
                    sys.exit(143)


        lightning.seed_everything(0)
        data = torch.utils.data.DataLoader(torch.randn(4096, 8), batch_size=32)
        trainer = lightning.Trainer(
            strategy="ddp",
            num_nodes=int(os.environ["GROUP_WORLD_SIZE"]),
            devices=int(os.environ["LOCAL_WORLD_SIZE"]),
            max_steps=int(sys.argv[1]),
            callbacks=[Resumable()],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
        )
        if "last.ckpt" in RUN.names():
            LOCAL.write_bytes(STORED.read())
        trainer.fit(Regression(), data, ckpt_path=LOCAL if LOCAL.exists() else None)
