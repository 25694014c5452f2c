"""What the `sulcusd` and `sulcus` commands share: the `--home` option, and errors without a traceback."""

import io
import json
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from sulcusd.errors import SulcusError
from sulcusd.home import Home

F = TypeVar("F", bound=Callable[..., Any])


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # Peers write in scripts that this locale may not have.
        try:
            return super().invoke(ctx)
        except SulcusError as error:
            message = "".join(c if c.isprintable() or c == "\n" else "?" for c in error.message)
            raise click.ClickException(f"{message} [{error.code}]") from error


def home_option(command: F) -> F:
    """Accepted before the subcommand and after it."""

    def remember(ctx: click.Context, _: click.Parameter, path: str | None) -> None:
        if path:
            ctx.meta["home"] = path

    text = "The home directory. Default: $SULCUS_HOME, else the user's state directory."
    return click.option("--home", metavar="DIR", expose_value=False, callback=remember, help=text)(command)


def json_option(command: F) -> F:
    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)


def current_home() -> Home:
    return Home(click.get_current_context().meta.get("home"))


def echo_json(value: object) -> None:
    click.echo(json.dumps(value))
