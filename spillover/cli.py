"""The command line: progress on stderr, the answer on stdout, and one message for bad input."""

import gc
import json
import logging
import signal
import sys
from enum import StrEnum
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer import Argument, Option

from spillover_graphlib.errors import InputError, OperationError

app = typer.Typer(
    help="Causal effects, fair recommendations and network policies from raw tweet dumps.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


Dumps = Annotated[list[str], Argument(metavar="DUMP...", help="Files, folders or globs.")]
LakePath = Annotated[str, _option("DIR", "The lake: a folder or an s3:// URI.", "--lake")]
Config = Annotated[str | None, _option("FILE", "Settings, as YAML.")]
Assignments = Annotated[list[str] | None, _option("KEY=VALUE", "One setting; repeatable.", "--set")]
Workers = Annotated[int | None, _option("N", "Ray Train workers.")]
Name = Annotated[str | None, _option("TEXT", "The run's name; a run replaces only its namesake.")]
Accounts = Annotated[str | None, _option("FILE", "user_id and attributes, such as party.")]
Units = Annotated[str | None, _option("FILE", "Your own table: id, treatment, outcome and more.")]
Edges = Annotated[str | None, _option("FILE", "source and target ids.")]
Treatment = Annotated[
    str | None, _option("COL", "A yes-or-no column, or on a lake SQL over a post.")
]
Outcome = Annotated[str | None, _option("COL", "A numeric column, or on a lake SQL over a post.")]
Covariates = Annotated[str | None, _option("A,B,...", "By default, all other columns.")]
NewCutoff = Annotated[bool, Option("--new-cutoff", help="Choose the default cutoff again.")]
Directed = Annotated[bool, Option("--directed", help="A source acts on its target only.")]


def _call(command: str, arguments: dict[str, Any]) -> Any:
    """Call the Python function of a command's name with the command's own arguments."""
    from spillover import api  # Not at the top, so that --help is quick.
    from spillover_graphlib.settings import parse_assignments

    given = {key: value for key, value in arguments.items() if value is not None}
    for key in {"covariates", "p"} | ({"items"} if command == "bounds" else set()):
        if key in given:
            given[key] = [part.strip() for part in given[key].split(",") if part.strip()]
    settings = parse_assignments(given.pop("assignments", ()))
    return getattr(api, command)(**given, settings=settings)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("spillover"))
        raise typer.Exit


@app.callback()
def _global_options(
    _: Annotated[
        bool, Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Options that come before any command."""


@app.command()
def run(
    dumps: Dumps,
    lake: LakePath,
    accounts: Accounts = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Ingest, build, answer the three questions and write the report."""
    print(_call("run", locals()))


@app.command()
def ingest(
    dumps: Dumps,
    lake: LakePath,
    accounts: Accounts = None,
    reread: Annotated[bool, Option("--reread", help="Read the dumps again.")] = False,
    remove: Annotated[bool, Option("--remove", help="Take the dumps' rows out.")] = False,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Read new and changed dumps into the lake."""
    print(_call("ingest", locals()))


@app.command()
def build(
    lake: LakePath,
    new_cutoff: NewCutoff = False,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Derive the graph, covariates, exposures, topics and meta-paths."""
    print(_call("build", locals()))


@app.command()
def effects(
    lake: LakePath,
    units: Units = None,
    edges: Edges = None,
    treatment: Treatment = None,
    outcome: Outcome = None,
    covariates: Covariates = None,
    directed: Directed = False,
    exposure: Annotated[str | None, _option("SQL", "The posts whose retweet exposes.")] = None,
    where: Annotated[str | None, _option("SQL", "Study only the rows that meet this.")] = None,
    by: Annotated[str | None, _option("COL", "Also study each group of this column.")] = None,
    study: Annotated[str | None, _option("NAME", "A question that build.studies prepared.")] = None,
    cluster: Annotated[str | None, _option("COL", "Groups in --units that share noise.")] = None,
    weights: Annotated[str | None, _option("COL", "Survey weights in --units.")] = None,
    probability: Annotated[str | None, _option("COL", "Known chances of treatment.")] = None,
    peer_treatment: Annotated[str | None, _option("COL", "What neighbours pass on.")] = None,
    name: Name = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Estimate what a hashtag, or any treatment in a lake or a table, caused."""
    print(_call("effects", locals()))


@app.command()
def recommend(
    lake: LakePath,
    interactions: Annotated[str | None, _option("FILE", "Your own user_id and item_id.")] = None,
    users: Annotated[str | None, _option("FILE", "user_id and attributes.")] = None,
    items: Annotated[str | None, _option("FILE", "item_id and attributes.")] = None,
    group: Annotated[str | None, _option("COL", "The groups to be fair between.")] = None,
    name: Name = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Make an accurate and fair list for every user."""
    print(_call("recommend", locals()))


@app.command()
def bounds(
    lake: LakePath,
    items: Annotated[str, _option("I,J", "The two items to compare.")],
    user: Annotated[str | None, _option("ID", "For this user.")] = None,
    group: Annotated[str | None, _option("TEXT", "For this group.")] = None,
    gamma: Annotated[float | None, _option("G", "The strength of hidden confounding.")] = None,
    name: Annotated[str | None, _option("TEXT", "The recommend run; by default the last.")] = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Bound how much better one item does than another."""
    print(_call("bounds", locals()))


@app.command()
def policy(
    lake: LakePath,
    units: Units = None,
    edges: Edges = None,
    treatment: Treatment = None,
    outcome: Outcome = None,
    covariates: Covariates = None,
    directed: Directed = False,
    p: Annotated[str | None, _option("0.1,0.5", "The shares to treat.", "--p")] = None,
    name: Name = None,
    workers: Workers = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Estimate the mean outcome had a share p of the network been treated."""
    print(_call("policy", locals()))


@app.command()
def report(lake: LakePath, config: Config = None, assignments: Assignments = None) -> None:
    """Write report.html in the lake."""
    print(_call("report", locals()))


@app.command()
def status(
    lake: LakePath,
    as_json: Annotated[bool, Option("--json", help="For programs.")] = False,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Show what the lake holds and what is stale."""
    result = _call("status", {"lake": lake, "config": config, "assignments": assignments})
    print(json.dumps(result.facts, indent=2) if as_json else result)


@app.command()
def maintain(lake: LakePath, config: Config = None, assignments: Assignments = None) -> None:
    """Compact tables and delete files that no kept build or run needs."""
    print(_call("maintain", locals()))


@app.command()
def forget(
    lake: LakePath,
    users: Annotated[str, _option("FILE", "A table with a user_id column.")],
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Remove accounts from every table and old file, for good."""
    print(_call("forget", locals()))


class Simulation(StrEnum):
    tweets = "tweets"
    epidemic = "epidemic"


@app.command()
def simulate(
    kind: Annotated[Simulation, Argument(help="What to simulate.")],
    out: Annotated[str, _option("DIR", "An empty or new folder.")],
    users: Annotated[int, _option("N", "How many users or people.")],
    seed: Annotated[int | None, _option("S", "The random seed.")] = None,
    world: Annotated[
        str | None, _option("NAME", "For tweets: election, or a harder world.")
    ] = None,
    effect: Annotated[float | None, _option("X", "For tweets: the effect to plant.")] = None,
    platform: Annotated[str | None, _option("NAME", "For tweets: twitter or bluesky.")] = None,
    graph: Annotated[str | None, _option("KIND", "For an epidemic: uniform or power-law.")] = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Write simulated data, with its truth beside it."""
    if graph is not None and kind != Simulation.epidemic:
        raise InputError("--graph is an option of `simulate epidemic` only.")
    if (world, effect, platform) != (None, None, None) and kind != Simulation.tweets:
        raise InputError("--world, --effect and --platform are options of `simulate tweets` only.")
    print(_call("simulate", locals()))


def main() -> None:
    received = []

    def stop(number: int, _: object) -> None:
        """Schedulers stop a job with SIGTERM. Py4J recovers from no interruption but Ctrl-C's."""
        received.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, stop)
    # Py4J would print a traceback for Ctrl-C.
    logging.getLogger().addFilter(lambda record: "KeyboardInterrupt" not in str(record.msg))
    try:
        app(prog_name="spillover")
    except (InputError, OperationError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        # Freezing spares Python a search for garbage before it exits. Triton, which PyG loads
        # through PyTorch's compiler, would report each of its frozen objects as a leak.
        if "triton" not in sys.modules:
            gc.freeze()
        if received:
            sys.exit(128 + signal.SIGTERM)
