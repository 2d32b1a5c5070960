"""trainyard submit. This file declares the flags, and the folder submitting acts on them."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from trainyard.cli.options import Context, Kubeconfig, Namespace, Output


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return [param for param in super().get_params(ctx) if param.name != "steps"]  # a drill's own

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Count the words that follow --, and read --pip -r FILE as pip would."""
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["passed_on"] = len(args[end + 1 :])
        own = [word for at, word in enumerate(args[:end]) if args[at : at + 2] != ["--pip", "-r"]]
        return super().parse_args(ctx, own + args[end:])


class Rerun(Command):
    """Run a finished or suspended job again, as a new job that goes on from its checkpoint and artifacts.

    The flags are those of submit, and change the old job's spec. Words after -- replace its arguments.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["rerun"] = True
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS] JOB [-- ARGS...]"]


class Drill(Command):
    """Run a job whole and again with a kill, and say whether it resumes exactly and what the fault has cost.

    The flags are those of submit. Checkpoints go to scratch places. The exit code is 1 if the two runs differ.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["drill"] = True
        return super().parse_args(ctx, args)

    def get_params(self, ctx: Any) -> list[Any]:
        params: list[Any] = TyperCommand.get_params(self, ctx)
        return params


def _flag(*names: str, value: str | None = None, about: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=value, help=about, show_default=False, **more)


Text = str | None
Texts = list[str] | None


def submit(
    ctx: typer.Context,
    words: Annotated[Texts, typer.Argument(metavar="[SCRIPT] [-- ARGS...]", help="A script and its arguments.")] = None,
    files: Annotated[Texts, _flag("--filename", "-f", value="FILE", about="A manifest, or -. Flags win.")] = None,
    module: Annotated[Text, _flag("--module", "-m", value="NAME", about="Run a module, not a script.")] = None,
    command: Annotated[bool, _flag("--command", about="Run the words after -- once in each pod.")] = False,
    name: Annotated[Text, _flag("--name", value="NAME", about="Default: the script's, with a random end.")] = None,
    template: Annotated[Text, _flag("--template", value="NAME", about="Fills in the image, GPUs and more.")] = None,
    nodes: Annotated[int | None, _flag("--nodes", value="N", about="Pods that train. Default: 1.")] = None,
    min_nodes: Annotated[int | None, _flag(value="N", about="Train on as few as this, and grow to --nodes.")] = None,
    spare_nodes: Annotated[int | None, _flag(value="N", about="Pods that wait to take a lost one's rank.")] = None,
    gpus: Annotated[int | None, _flag("--gpus", value="N", about="GPUs for each node.")] = None,
    processes_per_node: Annotated[int | None, _flag(value="N", about="Default: the node's GPUs, else 1.")] = None,
    cpu: Annotated[Text, _flag("--cpu", value="CORES", about="Reserved for each node: 8, 500m.")] = None,
    memory: Annotated[Text, _flag("--memory", value="SIZE", about="Each node's request and limit: 32Gi.")] = None,
    image: Annotated[Text, _flag("--image", value="IMAGE", about="Default: the cluster's trainer image.")] = None,
    image_user: Annotated[bool, _flag("--image-user", about="Run as the image's user, with its HOME.")] = False,
    image_entrypoint: Annotated[bool, _flag("--image-entrypoint", about="Start through its ENTRYPOINT.")] = False,
    runtime: Annotated[Text, _flag("--runtime", value="PyTorch|Ray", about="Default: PyTorch.")] = None,
    env: Annotated[Texts, _flag("--env", "-e", value="NAME[=VALUE]", about="A variable. Repeatable.")] = None,
    secret: Annotated[Texts, _flag("--secret", value="NAME", about="A Secret whose keys become variables.")] = None,
    volume: Annotated[Texts, _flag("--volume", "-v", value="CLAIM:PATH[:ro]", about="A claim to mount.")] = None,
    pip: Annotated[Texts, _flag("--pip", value="REQUIREMENT", about="Installed in each pod. Repeatable.")] = None,
    requirement: Annotated[Texts, _flag("--requirement", "-r", value="FILE", about="A requirements file.")] = None,
    checkpoint: Annotated[Text, _flag("--checkpoint", value="URI", about="Where checkpoints go.")] = None,
    checkpoint_every: Annotated[Text, _flag(value="N|TIME", about="Steps, or a time such as 90s or 5m.")] = None,
    auto_resume: Annotated[bool, _flag("--auto-resume", about="Resume an unedited transformers or Lightning.")] = False,
    store: Annotated[Text, _flag("--store", value="URI", about="Where history and artifacts go.")] = None,
    artifacts: Annotated[Texts, _flag("--artifacts", value="PATHS", about="Files and folders to keep.")] = None,
    resume_if: Annotated[Text, _flag(value="PATH", about="If an attempt starts with this in place...")] = None,
    resume_arg: Annotated[Texts, _flag(value="WORD", about="...it gets this argument. Repeatable.")] = None,
    total_steps: Annotated[int | None, _flag(value="N", about="For a program that does not report it.")] = None,
    preload: Annotated[Texts, _flag("--preload", value="MODULES", about="Imported once, for quick restarts.")] = None,
    max_failures: Annotated[int | None, _flag(value="N", about="Failures to restart after. Default: 3.")] = None,
    log_pattern: Annotated[Text, _flag(value="REGEX", about="Reads step, total and metrics from the output.")] = None,
    queue: Annotated[Text, _flag("--queue", value="NAME", about="Wait in this Kueue LocalQueue.")] = None,
    s3_secret: Annotated[Text, _flag(value="NAME", about="The Secret with the job's S3 keys.")] = None,
    sync_secrets: Annotated[Texts, _flag(value="aws,huggingface", about="Copy your credentials to Secrets.")] = None,
    folder: Annotated[
        Path | None, _flag("--folder", value="DIR", about="What to pack. Default: here.", exists=True, file_okay=False)
    ] = None,
    no_code: Annotated[bool, _flag("--no-code", about="Pack nothing: the image or a volume has the code.")] = False,
    code_store: Annotated[Text, _flag(value="URI", about="A place on S3 for code above 1 MB.")] = None,
    steps: Annotated[int | None, _flag("--steps", value="N", about="End both runs after this step.", min=2)] = None,
    hold: Annotated[int | None, _flag(value="SECONDS", about="Keep the pods this long if the job fails.")] = None,
    on: Annotated[Text, _flag("--on", value="NAME", about="Run on this warm cluster, made if need be.")] = None,
    idle: Annotated[
        int | None, _flag(value="SECONDS", about="Ends a cluster that --on makes. Default: 600.", min=1)
    ] = None,
    replace: Annotated[bool, _flag("--replace", about="Let a job of this name save, and take its place.")] = False,
    local: Annotated[bool, _flag("--local", about="Run on this machine, with no cluster.")] = False,
    detach: Annotated[bool, _flag("--detach", "-d", about="Print the job's name, and do not follow it.")] = False,
    dry_run: Annotated[bool, _flag("--dry-run", about="Print the manifests, and create nothing.")] = False,
    output: Output = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Pack this folder, run it as a job and follow it.

    \b
    trainyard submit train.py --nodes 2 --gpus 4 -- --lr 0.01
    trainyard submit -f job.yaml

    The exit code is 0 if the job succeeds, and 1 if it fails. Ctrl-C leaves a job on the cluster running.
    """
    given = locals().copy()
    from trainyard.cli.submitting import drill, flags, running

    verb = {name: name in ctx.meta for name in ("rerun", "drill")}
    chosen = flags.Flags.of(given | verb | {"passed_on": ctx.meta["passed_on"]})
    raise typer.Exit((drill if "drill" in ctx.meta else running).run(chosen))
