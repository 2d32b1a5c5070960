"""Write what is derived from trainyard.api: the CRDs, the chart's copies of them, the API reference and the reasons."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from trainyard.api import crd
from trainyard.api.model import Json
from trainyard.api.reasons import Category, Reason

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "Generated from operator/trainyard/api by `make generate`."
REASON_TABLE = re.compile(r"(?m)^(<!-- Reasons of the category (\w+)\..*-->\n)(\|.*\n)*")
"""A table in docs/status.md, under the comment that says which reasons it holds."""
CHART_METADATA = """\
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    {{- include "trainyard.labels" . | nindent 4 }}
"""


def _rows(schema: Json, prefix: str) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        kind = " or ".join(f"`{choice}`" for choice in field.get("enum", []) if choice) or field.get("type", "quantity")
        default = f"`{json.dumps(field['default'])}`" if field.get("default", {}) != {} else ""
        default = "required" if name in schema.get("required", []) and prefix.startswith("spec") else default
        description = field["description"].replace("<", "&lt;").replace("|", "\\|")
        yield f"| `{prefix}.{name}` | {kind} | {default} | {description} |\n"
        if f"{prefix}.{name}" != "status.group":
            yield from _rows(field.get("items", field), f"{prefix}.{name}{'[]' if 'items' in field else ''}")


def _reference(definition: Json) -> str:
    parts = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    page = f"<!-- {NOTICE} -->\n# API reference\n\n`TrainingJob` (`tj`), `trainyard.dev/v1alpha1`, namespaced. "
    page += "`kubectl explain tj.spec` gives the same text.\n"
    for part in ("spec", "status"):
        page += f"\n## {part}\n\n| Field | Type | Default | Meaning |\n| --- | --- | --- | --- |\n"
        page += "".join(_rows(parts[part], part))
    return page + _template_reference(parts["spec"])


def _template_reference(job: Json) -> str:
    spec = crd.template_definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    fields = ", ".join(f"`{name}`" for name in job["properties"] if name in spec["properties"])
    return (
        "\n## TrainingTemplate\n\nA [`TrainingTemplate`](templates.md) (`tt`) is namespaced too. "
        f"It has a `description`, and a `spec` with these fields of a job's: {fields}.\n"
    )


def _reason_table(marker: re.Match[str]) -> str:
    reasons = [reason for reason in Reason if reason.category == Category[marker[2]]]
    rows = [["Reason", "Meaning", "Remedy"], ["---"] * 3]
    rows += [[f"`{reason}`", reason.meaning, _as_markdown(reason.remedy.format(job="JOB"))] for reason in reasons]
    columns = 3 if any(reason.remedy for reason in reasons) else 2
    return marker[1] + "".join(f"| {' | '.join(row[:columns])} |\n" for row in rows)


def _as_markdown(remedy: str) -> str:
    linked = re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", remedy)
    return re.sub(r"trainyard \w+ JOB|--[\w-]+", r"`\g<0>`", linked)


def _manifests(definition: Json, in_chart: str) -> dict[str, str]:
    text = f"# {NOTICE}\n" + yaml.safe_dump(json.loads(json.dumps(definition)), sort_keys=False, width=120)
    templated = text.replace("\nmetadata:\n", f"\n{CHART_METADATA}", 1)
    return {
        f"crds/{definition['spec']['names']['plural']}.yaml": text,
        f"charts/trainyard/templates/{in_chart}": "{{- if .Values.crds.enabled }}\n" + templated + "{{- end }}\n",
    }


def files() -> dict[str, str]:
    definition = crd.definition()
    return {
        **_manifests(definition, "crd.yaml"),
        **_manifests(crd.template_definition(), "template-crd.yaml"),
        "docs/api.md": _reference(definition),
        "docs/status.md": REASON_TABLE.sub(_reason_table, (ROOT / "docs/status.md").read_text()),
    }


if __name__ == "__main__":
    for path, content in files().items():
        (ROOT / path).write_text(content)
