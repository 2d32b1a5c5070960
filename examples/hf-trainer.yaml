# An ordinary Hugging Face Trainer script on 2 nodes. Evict a pod: it saves, and the next attempt goes on from that step.
# Afterwards, `trainyard get hf-trainer` fetches the model.
apiVersion: trainyard.dev/v1alpha1
kind: TrainingJob
metadata: {name: hf-trainer}
spec:
  nodes: 2
  script: train.py
  args: ["500"]
  checkpoint: {uri: "s3://runs/hf-trainer-example", everySteps: 100, automatic: true}
  s3: {secretName: s3}
  code:
    files:
      train.py: |
        import sys

        import torch
        from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments, set_seed

        args = TrainingArguments(
            output_dir="output",
            max_steps=int(sys.argv[1]),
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
        trainer = Trainer(LlamaForCausalLM(config), args, train_dataset=data)
        trainer.train()
        trainer.save_model()
        trainer.accelerator.end_training()
