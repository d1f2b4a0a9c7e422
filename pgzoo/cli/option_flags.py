"""A command whose flags come from the registry, and whose help follows the parts chosen."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import click

from pgzoo.base.errors import Refused
from pgzoo.base.names import SYNONYMS, dashed, flag, keyword
from pgzoo.base.options import Option, show
from pgzoo.base.run_options import RUN_OPTIONS
from pgzoo.base.specs import KINDS
from pgzoo.cli.common import guarded_stdout
from pgzoo.planning.config import normalise
from pgzoo.planning.mix import ACTION_TAGS, stacked
from pgzoo.planning.request import Request

_METAVARS = {int: "N", float: "X", str: "TEXT", tuple: "N,N"}


class CommandWithOptions(click.Command):
    """Takes a flag for each kind of part and for each option of any part.

    Values stay text, because `Option.parse` reads flags, TOML and keywords alike.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Plugins and config files decide which flags exist, so they are read in a first pass.
        kinds = [
            click.Option([flag(kind)], metavar="NAME", hidden=True, multiple=kind == "reward")
            for kind in KINDS
        ]
        ctx.meta["flags"] = kinds
        first_pass = self.make_parser(ctx)
        first_pass.ignore_unknown_options = True
        chosen = first_pass.parse_args(list(args))[0]
        known = ("algo", "config", "plugins", "loggers", *map(keyword, KINDS))
        with guarded_stdout(True):
            settings = {k: v for k in known if isinstance(v := chosen.get(k), str | list)}
            request = self.request(settings)
        ctx.meta["request"] = request
        ctx.meta["flags"] = kinds + [_flag(o) for o in request.registry.options().values()]
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            ours = flag(SYNONYMS.get(dashed(error.option_name[2:]), ""))
            if any(ours in each.opts for each in self.get_params(ctx)):
                ctx.fail(f"No such option '{error.option_name}'. Did you mean '{ours}'?")
            raise

    def request(self, settings: dict[str, Any]) -> Request:
        return Request(settings)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get("flags", [])]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_options(ctx, formatter)
        request: Request = ctx.meta["request"]
        registry = request.registry
        with formatter.section("Parts"):
            names = {kind: [part.name for part in registry.parts(kind)] for kind in KINDS}
            formatter.write_dl([(f"{flag(k)} NAME", ", ".join(names[k])) for k in KINDS])
        sections: dict[str, Iterable[Option]] = {"Options of every run": RUN_OPTIONS}
        defaults: dict[str, Any] = {}
        with suppress(Refused):
            mixes = [request.mix(space_tags) for space_tags in ACTION_TAGS.values()]
            defaults = normalise(mixes[0].recipe.options)
            for mix in mixes:
                for part in (*mix.parts().values(), *mix.loggers):
                    sections[f"Options of the {part}"] = part.options
        for kind, given in request.direct.parts(registry).items():
            for name in stacked(given) if kind == "reward" else [given]:
                part = registry.part(kind, name)
                sections[f"Options of the {part}"] = part.options
        for title, options in sections.items():
            if options:
                with formatter.section(title):
                    formatter.write_dl([_help_row(option, defaults) for option in options])
        formatter.write_paragraph()
        formatter.write_text(
            "A preset may change these defaults on an environment that it was tuned for."
            if defaults
            else "Add --algo NAME to see the options of its parts."
        )


def _flag(option: Option) -> click.Option:
    if option.type is bool:
        names = f"{option.flag}/--no-{dashed(option.name)}"
        return click.Option([names, option.name], default=None, hidden=True)
    return click.Option([option.flag, option.name], hidden=True)


def _help_row(option: Option, defaults: dict[str, Any]) -> tuple[str, str]:
    if option.type is bool:
        usage = f"--[no-]{dashed(option.name)}"
    else:
        usage = (
            f"{option.flag} {'|'.join(option.choices) or _METAVARS[option.type]}"
            + "[:X]" * option.schedulable
        )
    default = defaults.get(option.name, option.default)
    return usage, option.help if default is None else f"{option.help}  [{show(default)}]"
