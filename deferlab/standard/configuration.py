"""``conf``: the deployment's settings, as the code of a DAG file or a task reads them."""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from deferlab.configuration import sources, values
from deferlab.configuration.reading import in_brackets, read_settings
from deferlab.configuration.recorded import recorded
from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.config import Config
from deferlab.sdk.definitions import placeholders
from deferlab.sdk.definitions.configured import default_deferrable_told
from deferlab.sdk.exceptions import AirflowConfigException

_UNSET: Any = object()


def _config() -> Config:
    """That of the simulation, or in a cell the machine's."""
    return runtime.config() if runtime.installation() else read_settings(None, (), runtime.release()).config


def _text(name: str) -> str | None:
    config = _config()
    known = recorded(runtime.release())
    name = next((newer for newer, older in known.older_names.items() if older == name), name)
    given = config.given.get(name)
    variable = sources.variable_for(name)
    if variable in os.environ and not (given and given.source == sources.IN_PYTHON):
        text = os.path.expandvars(os.environ[variable])  # the user's code may have set it just now
    elif given:
        text = given.text
    elif name in known.defaults:
        places = defaultdict(str, AIRFLOW_HOME=config.home or os.path.expanduser("~/airflow"))
        return known.defaults[name].format_map(places).replace("%%", "%")
    else:
        return None
    runtime.secrets().add(text, None if name in known.sensitive else name)
    return text


def _unknown(name: str) -> placeholders.Placeholder:
    """What stands for a setting that was not given, and that has no default in Airflow itself."""
    if placeholders.expects_error():
        raise AirflowConfigException(Message("{setting} is not set.", setting=in_brackets(name)))
    if not placeholders.may_be_unknown():
        notes.refuse(f"conf.get{tuple(name.split('.', 1))}")
    message = Message(
        "Settings that were not given became placeholders: {name}. Give them with --config FILE.",
        name=in_brackets(name),
    )
    return placeholders.unset(in_brackets(name), message)


class _Configuration:
    """Airflow's ``conf``. A default of Airflow's own comes before a `fallback`."""

    def _read(self, read: Callable[[str], Any], section: str, key: str, fallback: Any) -> Any:
        name = f"{section}.{key}".lower()
        if (text := _text(name)) is None:
            if fallback is _UNSET:  # the real deployment may well have it
                return _unknown(name)
            return read(fallback) if isinstance(fallback, str) else fallback
        try:
            return read(text)
        except ValueError:
            message = Message("{setting} has a value of the wrong type.", setting=in_brackets(name))
            raise AirflowConfigException(message) from None

    def get(self, section: str, key: str, fallback: Any = _UNSET, **options: Any) -> Any:
        """The setting as text."""
        return self._read(str, section, key, fallback)

    get_mandatory_value = get

    def getboolean(self, section: str, key: str, fallback: Any = _UNSET, **options: Any) -> Any:
        """The setting as True or False."""
        value = self._read(values.boolean, section, key, fallback)
        if f"{section}.{key}".lower() == "operators.default_deferrable":
            caller = sys._getframe(1).f_code
            default_deferrable_told[caller.co_filename, caller.co_qualname] = value
        return value

    def getint(self, section: str, key: str, fallback: Any = _UNSET, **options: Any) -> Any:
        """The setting as a whole number."""
        return self._read(values.whole, section, key, fallback)

    def getfloat(self, section: str, key: str, fallback: Any = _UNSET, **options: Any) -> Any:
        """The setting as a number."""
        return self._read(float, section, key, fallback)

    def gettimedelta(self, section: str, key: str, fallback: Any = None, **options: Any) -> timedelta | None:
        """The setting as a duration, or None."""
        text = None if fallback is None else str(fallback)
        duration: timedelta | None = self._read(values.duration, section, key, text)
        return duration

    def getlist(self, section: str, key: str, delimiter: str = ",", fallback: Any = _UNSET) -> Any:
        """The setting as a list of texts."""
        return self._read(
            lambda text: [item.strip() for item in text.split(delimiter) if item.strip()],
            section,
            key,
            fallback,
        )

    def getjson(self, section: str, key: str, fallback: Any = None, **options: Any) -> Any:
        """The setting read as JSON, or `fallback` if it is empty."""
        value = self._read(lambda text: json.loads(text) if text else None, section, key, None)
        return fallback if value is None else value

    def getsection(self, section: str) -> dict[str, Any] | None:
        """Every setting of a section, each as a number or a boolean if it reads as one."""
        names = {**recorded(runtime.release()).defaults, **_config().given}
        keys = [name.rpartition(".")[2] for name in names if name.rpartition(".")[0] == section.lower()]
        return {key: _guessed(self.get(section, key)) for key in keys} or None

    def has_section(self, section: str) -> bool:
        """Whether any setting is in that section."""
        return self.getsection(section) is not None

    def has_option(self, section: str, option: str) -> bool:
        """Whether that setting has a value, be it the default."""
        return _text(f"{section}.{option}".lower()) is not None


def _guessed(text: str) -> Any:
    for read in (int, float, values.boolean):
        try:
            return read(text)
        except ValueError:
            continue
    return text


conf = _Configuration()
