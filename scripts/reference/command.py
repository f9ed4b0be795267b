"""The commands and their options, in the words of `--help`."""

import inspect
import re
from typing import Any

from typer.main import get_command

from meta_ads_provider.cli.main import app
from scripts.reference.markdown import grid, names, paragraphs

ROOT = get_command(app)
_SHARED = ("config", "home")


def overview(*commands: str) -> str:
    rows = [(f"[`{name}`](#{name})", _summary(ROOT.commands[name])) for name in commands]
    return grid(("Command", "What it does"), rows)


def shared_options() -> str:
    return _options([*ROOT.params, *(param for param in ROOT.commands["status"].params if param.name in _SHARED)])


def command(path: str) -> str:
    """The usage, help and own options of a command such as `run recovery`, or the help and commands of a group."""
    found = ROOT
    for name in path.split():
        found = found.commands[name]
    about = _as_markdown(inspect.cleandoc(found.help or ""))
    if children := getattr(found, "commands", None):
        rows = [(f"`meta-ads {path} {name}`", _summary(child)) for name, child in children.items()]
        return paragraphs(about, grid(("Command", "What it does"), rows))
    own = [param for param in found.params if param.name not in _SHARED]
    usage = [f"meta-ads {path}", *(_spelling(param) for param in own if param.required)]
    usage += ["[OPTIONS]"] if any(not param.required for param in own) else []
    usage += [f"[{_spelling(param)}]" for param in found.params if param.name in _SHARED]
    return paragraphs(f"```text\n{' '.join(usage)}\n```", about, _options(own) if own else "")


def _summary(command: Any) -> str:
    return _as_markdown((command.help or "").partition("\n")[0])


def _options(params: list[Any]) -> str:
    return grid(("Option", "Meaning"), [(names([_spelling(each), *_aliases(each)]), _meaning(each)) for each in params])


def _spelling(param: Any) -> str:
    if param.param_type_name == "argument":
        return param.name.upper()
    return param.opts[0] if param.is_flag else f"{param.opts[0]} {param.metavar or param.name.upper()}"


def _aliases(param: Any) -> list[str]:
    return [*param.opts[1:], *param.secondary_opts]


def _meaning(param: Any) -> str:
    if not param.help:
        return ""
    sentences = [_as_markdown(param.help)]
    # Older releases of Typer keep the limits on the option's type.
    limits = getattr(param, "type", param)
    if getattr(limits, "max", None):
        sentences.append(f"From {limits.min:,} to {limits.max:,}.")
    if param.required:
        sentences.append("Required.")
    elif param.default not in (None, "") and param.default is not False:
        sentences.append(f"Default: `{param.default}`.")
    if param.envvar:
        sentences.append(f"Also read from `{param.envvar}`.")
    return " ".join(sentences)


def _as_markdown(text: str) -> str:
    """Options, paths and names with an underscore are set as code."""
    return re.sub(r"--[\w-]+|\./[\w.-]*\w|(?:\w+\.)?\w+_\w*(?:\.\w+)?", r"`\g<0>`", text)
