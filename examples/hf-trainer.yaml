# A Hugging Face Trainer script on 2 nodes. Evict a pod: it saves to S3, and the next attempt goes on from that step.
# Step, loss and ETA reach the status by themselves. The callback is only for the checkpoints.
apiVersion: trainyard.dev/v1alpha1
kind: TrainingJob
metadata: {name: hf-trainer}
spec:
  nodes: 2
  script: train.py
  args: ["500"]
  checkpoint: {uri: "s3://runs/hf-trainer-example", everySteps: 100}
  s3: {secretName: s3}
  code:
    files:
      train.py: |
        import os
        import shutil
        import signal
        import sys
        from pathlib import Path

        import torch
        import torch.distributed as dist
        from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainerCallback, TrainingArguments, set_seed
        from trainyard_agent import report, report_resumed
        from trainyard_checkpoint.storage import locate

        RUN = locate(os.environ["TRAINYARD_CHECKPOINT_URI"])
        LATEST = RUN / "latest"  # written last: get_last_checkpoint would also choose a half-written folder


        class Resumable(TrainerCallback):
            asked_to_stop = stopping = False

            def on_train_begin(self, args, state, control, **_):
                signal.signal(signal.SIGTERM, lambda *_: setattr(self, "asked_to_stop", True))
                if state.global_step:
                    report_resumed((RUN / f"checkpoint-{state.global_step}").uri, state.global_step)

            def on_step_end(self, args, state, control, **_):
                # The signal reaches the ranks at different times, so they vote on the step to stop at.
                votes = torch.tensor(int(self.asked_to_stop), device=args.device)
                dist.all_reduce(votes)
                self.stopping = bool(votes)
                control.should_save |= self.stopping

            def on_save(self, args, state, control, **_):
                folder = Path(args.output_dir, f"checkpoint-{state.global_step}")
                dist.barrier()
                if state.is_local_process_zero:  # node 0 has the weights, and each node its ranks' random state
                    for file in folder.iterdir():
                        with file.open("rb") as source, (RUN / folder.name / file.name).create() as target:
                            shutil.copyfileobj(source, target)
                    shutil.rmtree(folder)
                dist.barrier()
                if state.is_world_process_zero:
                    LATEST.write(folder.name.encode())
                    report(checkpoint=(RUN / folder.name).uri, checkpoint_step=state.global_step)
                    print(f"Saved step {state.global_step}" + " before stopping" * self.stopping)
                    for name in RUN.names():
                        if name.startswith("checkpoint-") and name != folder.name:
                            (RUN / name).delete_folder()
                dist.barrier()
                if self.stopping:
                    sys.exit(143)


        def fetch_latest(args):
            if "latest" not in RUN.names():
                return None
            folder = Path(args.output_dir, LATEST.read().decode())
            if args.local_process_index == 0:
                folder.mkdir(parents=True, exist_ok=True)
                for name in (RUN / folder.name).names():
                    with (RUN / folder.name / name).open() as source, (folder / name).open("wb") as target:
                        shutil.copyfileobj(source, target)
            dist.barrier()
            return str(folder)


        args = TrainingArguments(
            output_dir="output",
            max_steps=int(sys.argv[1]),
            save_steps=int(os.environ["TRAINYARD_CHECKPOINT_EVERY_STEPS"]),
            logging_steps=20,
            learning_rate=0.003,
            use_cpu=not torch.cuda.is_available(),  # without it, CPU ranks would each train alone
            ddp_find_unused_parameters=False,
            disable_tqdm=True,
        )
        set_seed(0)
        config = LlamaConfig(vocab_size=64, hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2)
        counting = (torch.randint(64, (4096, 1)) + torch.arange(16)) % 64
        data = [{"input_ids": tokens, "labels": tokens} for tokens in counting]
        trainer = Trainer(LlamaForCausalLM(config), args, train_dataset=data, callbacks=[Resumable()])
        trainer.train(resume_from_checkpoint=fetch_latest(args))
        dist.destroy_process_group()
