"""The `sulcusd` command."""

import sys
import time

import click

from sulcusd import __version__, launch
from sulcusd.command import Commands, current_home, echo_json, home_option, json_option
from sulcusd.errors import SulcusError
from sulcusd.text import age

NOT_RUNNING = 3
NOT_ANSWERING = 4


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sulcusd")
@home_option
def main() -> None:
    """Run the daemon that keeps coding agents aware of each other."""


@main.command()
@click.option("--foreground", is_flag=True, help="Stay in this process, for a service manager.")
@home_option
def start(foreground: bool) -> None:
    """Start the daemon, and return once it answers."""
    home = current_home()
    if foreground:
        from sulcusd.daemon import lifecycle

        launch.clear_stopped(home)
        if not lifecycle.run(home):
            click.echo(f"sulcusd is already running in {home.path}.")
        return
    about, is_new = launch.start(home)
    click.echo(f"sulcusd {about['version']} is {'' if is_new else 'already '}running (pid {about['pid']}).")


@main.command()
@home_option
def stop() -> None:
    """Stop the daemon. Hooks go on in direct mode, and start no daemon until you do."""
    click.echo("sulcusd has stopped." if launch.stop(current_home()) else "sulcusd is not running.")


@main.command()
@home_option
@click.pass_context
def restart(ctx: click.Context) -> None:
    """Stop the daemon if it runs, and start it."""
    from sulcusd import config

    config.load(current_home().config)  # A daemon that works is not given up for one that cannot start.
    launch.stop(current_home())
    ctx.invoke(start)


@main.command()
@json_option
@home_option
def status(as_json: bool) -> None:
    """Say whether the daemon runs: exit 0 if so, 3 if not, 4 if it cannot be reached."""
    home = current_home()
    try:
        about = launch.probe(home, 3.0)
    except SulcusError as error:
        click.echo(f"Error: {error} [{error.code}]", err=True)
        sys.exit(NOT_ANSWERING)
    if as_json:
        echo_json({"running": about is not None, "home": home.path, **(about or {})})
    elif about:
        uptime = age(time.time() - about["started_at"])
        click.echo(f"sulcusd {about['version']} is running (pid {about['pid']}, up {uptime}) in {home.path}.")
    else:
        click.echo(f"sulcusd is not running in {home.path}. Start it with `sulcusd start`.")
    sys.exit(0 if about else NOT_RUNNING)
