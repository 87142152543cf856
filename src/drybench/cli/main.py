"""The `drybench` command. Each command imports what it needs, so that `--help` and `status` answer at once."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from drybench import __version__
from drybench.config.files import WORKFLOW, find_config, with_defaults
from drybench.errors import UserError
from drybench.yaml_files import read_mapping

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
_CONFIG_HELP = "A config file or a preset's name. Default: ./drybench.yaml, or else the offline default."
ConfigArgument = Annotated[Path | None, typer.Argument(help=_CONFIG_HELP, show_default=False)]


def main() -> None:
    arguments = sys.argv[1:]
    split = arguments.index("--") if "--" in arguments else len(arguments)
    try:
        app(arguments[:split], prog_name="drybench", obj=arguments[split + 1 :])
    except (UserError, OSError) as error:
        sys.exit(f"drybench: {error}")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"drybench {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Measure how well AI agents discover hidden mechanisms by experiment."""


@app.command()
def run(
    context: typer.Context,
    config: ConfigArgument = None,
    cores: Annotated[str | None, typer.Option("--cores", "-c", help="A number, or all (the default).")] = None,
) -> None:
    """Run the workflow. Arguments after -- go to Snakemake, such as a target or --profile slurm."""
    path = find_config(config)
    read_mapping(path)
    extra = [_packaged_profile(before, given) for before, given in zip(["", *context.obj], context.obj, strict=False)]
    # Snakemake's messages are left out, so the last job must show the results even if nothing else is to be done.
    wants_messages = {"-n", "--dry-run", "--dryrun", "--verbose", "--report"} & set(extra)
    quiet = [] if wants_messages else ["--quiet", "all", "--forcerun", "finish"]
    on_cluster = any(argument.startswith(("--profile", "--executor")) for argument in extra)
    sized = [] if on_cluster and cores is None else ["--cores", cores or "all"]
    own = ["--configfile", str(path), *quiet, *sized, "--snakefile", str(WORKFLOW / "Snakefile")]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *own, *extra])


def _packaged_profile(option: str, value: str) -> str:
    packaged = WORKFLOW / "profiles" / value.removeprefix("profiles/")
    return str(packaged) if option == "--profile" and not Path(value).is_dir() and packaged.is_dir() else value


@app.command()
def init(
    path: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("drybench.yaml"),
    preset: Annotated[str, typer.Option(help="Start from a preset, such as scigym-paper.")] = "config",
) -> None:
    """Write a commented config."""
    presets = {file.stem: file for file in sorted((WORKFLOW / "config").glob("*.yaml"))}
    if preset not in presets:
        raise UserError(f"unknown preset '{preset}'; known: {', '.join(presets)}")
    if path.exists():
        raise UserError(f"{path} exists already; give another name")
    path.write_bytes(presets[preset].read_bytes())
    print(f"Wrote {path}. Edit it, then: drybench run" + f" {path}" * (path != Path("drybench.yaml")))


@app.command()
def status(config: ConfigArgument = None) -> None:
    """Show the progress and spending of the latest run in the config's results folder."""
    from drybench.workflow.progress import print_status

    print_status(_results(config))


@app.command()
def check(config: ConfigArgument = None) -> None:
    """Validate the config, test confinement, and try each model with one tiny call."""
    from drybench.cli.check import check_config

    raise typer.Exit(0 if check_config(read_mapping(find_config(config))) else 1)


@app.command()
def export(
    config: ConfigArgument = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The archive to write.")] = Path("drybench-export.zip"),
) -> None:
    """Write one archive from which anyone rebuilds the run's tables offline."""
    from drybench.cli.export import export_run

    export_run(_results(config), output)


@app.command()
def play(
    benchmark: Annotated[str, typer.Argument(help="A benchmark of the config, or a lab's name.")],
    task: Annotated[str | None, typer.Argument(help="A task's id. Default: one at random, its id hidden.")] = None,
    config: Annotated[Path | None, typer.Option(help=_CONFIG_HELP, show_default=False)] = None,
) -> None:
    """Run experiments and submit by hand, through the interface that agents use."""
    from drybench.cli.play import play_task

    play_task(read_mapping(find_config(config)), benchmark, task)


def _results(config: Path | None) -> Path:
    return Path(str(with_defaults(read_mapping(find_config(config)))["results_dir"])).expanduser()
