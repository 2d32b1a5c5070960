# Trains on one to three nodes, and on the same samples in each step at any of these sizes.
# Change its size while it runs: kubectl scale trainingjob elastic --replicas 2
apiVersion: trainyard.dev/v1alpha1
kind: TrainingJob
metadata:
  name: elastic
spec:
  nodes: 3
  elastic: {minNodes: 1}
  checkpoint: {uri: s3://runs/elastic}
  s3: {secretName: s3}
  script: train.py
  args: ["300"]
  code:
    files:
      train.py: |
        import sys, time, torch, torch.distributed as dist
        from trainyard_agent import report
        from trainyard_checkpoint import Batches, Checkpointer

        dist.init_process_group("gloo")
        torch.manual_seed(0)
        inputs = torch.randn(1000, 8)
        targets = inputs.sum(1, keepdim=True).sin()
        layers = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
        model = torch.nn.parallel.DistributedDataParallel(layers)
        optimizer = torch.optim.Adam(model.parameters())
        batches = Batches(len(inputs), global_batch=48, micro_batch=16)
        checkpoints = Checkpointer({"model": model, "optimizer": optimizer, "batches": batches})
        checkpoints.restore()
        for step in batches.steps(max_steps=int(sys.argv[1])):
            total = torch.zeros(())
            for part in step.micro_batches:
                loss = (model(inputs[part.rows]) - targets[part.rows]).square().mean() * part.weight
                loss.backward()
                total += loss.detach() / dist.get_world_size()
            optimizer.step()
            optimizer.zero_grad()
            dist.all_reduce(total)
            if dist.get_rank() == 0:
                print(f"step {step.number} on {dist.get_world_size()} ranks: loss {total:.6f}")
                report(step=step.number, loss=total)
            checkpoints.step(step.number)
            time.sleep(0.2)  # so that there is time to watch
        checkpoints.close()
