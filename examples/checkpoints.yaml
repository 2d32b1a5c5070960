# Your own script with Trainyard's checkpoints. Kill a rank or delete a pod, and it goes on from the last one.
apiVersion: trainyard.dev/v1alpha1
kind: TrainingJob
metadata: {name: checkpoints}
spec:
  nodes: 2
  script: train.py
  args: ["300"]
  checkpoint: {uri: "s3://runs/checkpoints-example", everySteps: 100}
  s3: {secretName: s3}
  code:
    files:
      train.py: |
        import sys

        import torch
        import torch.distributed as dist
        from trainyard_agent import report
        from trainyard_checkpoint import Checkpointer

        dist.init_process_group("gloo")
        torch.manual_seed(dist.get_rank())
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 100, 0.5)
        steps = int(sys.argv[1])

        checkpoints = Checkpointer({"model": model, "optimizer": optimizer, "scheduler": scheduler})
        step = checkpoints.restore()
        report(step=step, total_steps=steps)

        while step < steps:
            inputs = torch.randn(32, 8)
            loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            scheduler.step()
            step += 1
            report(step=step, loss=loss)
            checkpoints.step(step)  # saves when due; after SIGTERM, saves and exits

        checkpoints.save(step)
        checkpoints.close()
        dist.destroy_process_group()
