"""Fine-tunes ModernBERT as a text classifier on two nodes, through an object that lives on a warm cluster.

Run it on your own machine, which needs no torch:

    python finetune.py --data reviews.jsonl "A fine film." "I left early."

Each line of the data is like {"text": "...", "label": "positive"}.
"""

import argparse
import json
import os

from trainyard.client import Client, Spec


class Classifier:
    """Every rank has one. The model and the data stay in memory from one call to the next."""

    def __init__(self, model, labels):
        import torch
        import transformers

        gpu = int(os.environ["LOCAL_RANK"]) if torch.cuda.is_available() else None
        self.device, self.labels = torch.device("cpu" if gpu is None else gpu), labels
        torch.distributed.init_process_group("gloo" if gpu is None else "nccl")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        network = transformers.AutoModelForSequenceClassification.from_pretrained(model, num_labels=len(labels))
        self.network = torch.nn.parallel.DistributedDataParallel(network.float().to(self.device))

    def load_data(self, rows):
        self.rows = [(row["text"], self.labels.index(row["label"])) for row in rows]
        return len(self.rows)

    def train(self, epochs, learning_rate, batch_size=8):
        import torch

        from trainyard_agent import report

        sampler = torch.utils.data.DistributedSampler(self.rows)
        loader = torch.utils.data.DataLoader(self.rows, batch_size, sampler=sampler)
        optimizer = torch.optim.AdamW(self.network.parameters(), learning_rate)
        self.network.train()
        for epoch in range(epochs):
            sampler.set_epoch(epoch)
            for step, (texts, labels) in enumerate(loader, start=epoch * len(loader) + 1):
                loss = self.network(**self._encoded(texts), labels=labels.to(self.device)).loss
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                report(step=step, total_steps=epochs * len(loader), loss=loss)
            print(f"epoch {epoch + 1}: loss {loss.item():.3f}")
        return loss.item()

    def predict(self, texts):
        import torch

        self.network.eval()
        with torch.no_grad():
            best = self.network.module(**self._encoded(texts)).logits.argmax(1)
        return [self.labels[index] for index in best.tolist()]

    def _encoded(self, texts):
        encoded = self.tokenizer(list(texts), padding=True, truncation=True, max_length=128, return_tensors="pt")
        return {name: encoded[name].to(self.device) for name in ("input_ids", "attention_mask")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("texts", nargs="+", help="what to classify at the end")
    parser.add_argument("--data", required=True)
    parser.add_argument("--model", default="answerdotai/ModernBERT-base", help="a hub name, or a folder in this one")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    parser.add_argument("--gpus", type=int, default=0, help="for each node")
    parser.add_argument("--memory", default="6Gi", help="for each node")
    parser.add_argument("--namespace")
    parser.add_argument("--local", action="store_true")
    options = parser.parse_args()

    with open(options.data, encoding="utf-8-sig") as file:
        rows = [json.loads(line) for line in file if line.strip()]
    spec = Spec(nodes=2, gpus_per_node=options.gpus, resources={"requests": {"cpu": "500m", "memory": options.memory}})
    with Client(options.namespace).cluster(spec, name="finetune", local=options.local) as lab:
        classifier = lab.create(Classifier, options.model, sorted({row["label"] for row in rows}))
        print(classifier.load_data(rows), "rows")
        classifier.train(options.epochs, options.learning_rate)
        for text, label in zip(options.texts, classifier.predict(options.texts), strict=True):
            print(f"{label}\t{text}")
