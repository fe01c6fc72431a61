"""Placeholders for what deferlab cannot know: a missing library, a provider's hook, an unset Variable.

While a file is parsed a placeholder can be called, subclassed, indexed and computed with, and each gives
another. Only a question about its value needs a guess, and every guess is noted with its line. A running task
gets no guess: using a placeholder raises `NotKnown`, after which the task fails or goes on as a stand-in.
"""

import dis
import inspect
import linecache
import re
import sys
import zlib
from collections.abc import Iterator
from types import FrameType, FunctionType
from typing import Any, NoReturn, Self

from deferlab.machine import notes
from deferlab.machine.handlers import is_guarded
from deferlab.machine.isolation.plaindata import Shared
from deferlab.machine.owner import OWNER
from deferlab.machine.usercode import is_user_file, without_addresses
from deferlab.messages import Message
from deferlab.sdk import runtime

MARK = "unknown__"  # begins a placeholder's text, so that it can be found in an f-string's result
_LONGEST_NAME = 80
# What these are given goes to a log or a dashboard, so a task may call them.
_REPORTING = (
    *(".debug", ".info", ".warning", ".warn", ".error", ".exception", ".critical"),
    *(".incr", ".decr", ".gauge", ".timing"),
)
_SPECIAL_ATTRIBUTES = ("__version__", "__file__")
_LOOKUP_ERRORS = (
    *("KeyError", "LookupError", "AirflowRuntimeError", "AirflowNotFoundException", "AirflowException"),
    *("AirflowConfigException", "Exception", "BaseException"),
)


class NotKnown(notes.Unscripted):
    """A task used a placeholder."""

    @property
    def what(self) -> object:
        """The placeholder's name."""
        return self.args[0].values["name"]


def stop_at(name: str) -> NoReturn:
    """Stop the running task, which needs what `name` stands for. Catching the exception does not help it."""
    owner = OWNER.get()
    error = NotKnown(
        Message(
            "{where}: this code needs {name}, which is not installed, set or simulated here. Provide it, give"
            " the task a duration with --takes, or let it go on as a stand-in with --assume (assume=True).",
            where=notes.here() or (owner and owner.location) or "?",
            name=_origin(name),
        )
    )
    if owner:
        owner.refuse(error)
    raise error


def note_branch(name: str, answer: bool) -> bool:
    """Note that a condition was guessed to be `answer`, and give that. A task is stopped instead."""
    _guess(
        name,
        Message(
            "{name} is unknown, and decides a condition, taken as {answer}.",
            name=_origin(name),
            answer=answer,
        ),
    )
    return answer


def note_loop(name: str, count: int) -> int:
    """The same for the number of a collection's items."""
    _guess(
        name,
        Message(
            "{name} is unknown, and its number of items is taken as {answer}.",
            name=_origin(name),
            answer=count,
        ),
    )
    return count


def note_choice(name: str, answer: object) -> None:
    """The same for a key that is looked up in a table."""
    _guess(
        name,
        Message(
            "{name} is unknown, and is taken as the key {answer}.", name=_origin(name), answer=repr(answer)
        ),
    )


def note_default(name: str, argument: str) -> None:
    """The same for an argument that affects the waiting, and is left out."""
    _guess(
        name,
        Message("{name} is unknown, so {argument} has its default.", name=_origin(name), argument=argument),
    )


def _guess(name: str, message: Message) -> None:
    if runtime.running_task():
        stop_at(name)
    notes.note("assumed", "guessed", message)


def _users_frame() -> FrameType | None:
    """The frame that applies an operation, if it is the user's code or template. Libraries get plain text."""
    frame = sys._getframe(2)
    file = frame.f_code.co_filename
    in_template = (file == "<template>" or "jinja2" in file) and runtime.running_task()
    return frame if is_user_file(file) or in_template else None


def _instruction(frame: FrameType) -> tuple[str, int]:
    """The name and argument of the instruction that the frame is executing."""
    code = frame.f_code.co_code
    at = frame.f_lasti
    while at and dis.opname[code[at]] == "CACHE":
        at -= 2
    return dis.opname[code[at]], code[at + 1]


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


class Placeholder(str, Shared):
    """A value that is not known. It is text as well, so that it can be joined into a path or an id."""

    _name: str

    def __new__(cls, name: str, text: str | None = None) -> Self:
        """`name` says what it stands for, as the user's code would spell it."""
        self = super().__new__(cls, text or MARK + re.sub(r"\W+", "_", name).strip("_"))
        self._name = name
        return self

    def _derived(self, step: str, arguments: object = None) -> Self:
        """The placeholder one step on, such as ".upper". Its text is its own, as it may go into an id."""
        text = str.__str__(self) + re.sub(r"\W+", "_", step).rstrip("_")
        if arguments or len(text) > _LONGEST_NAME:  # an argument may be a secret, so it is not spelt out
            text = f"{text[: _LONGEST_NAME - 20]}_{_checksum(text + without_addresses(repr(arguments)))}"
        return type(self)(self._name + step if len(self._name) < 2 * _LONGEST_NAME else self._name, text)

    def _member(self, name: str) -> Any:
        """What the attribute `name` gives. Code must be able to catch an exception, so that is a class."""
        if name.endswith(("Error", "Exception")):
            return type(name, (Exception,), {})
        return self._derived(f".{name}")

    def _result(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """What a call gives at parse time. As a decorator, it changes nothing."""
        if len(args) == 1 and not kwargs and callable(args[0]) and not isinstance(args[0], Placeholder):
            if isinstance(args[0], type):
                return _with_fields(args[0])
            if isinstance(args[0], FunctionType | staticmethod) or hasattr(args[0], "__wrapped__"):
                self._add_attributes(args[0])
                return args[0]
        return self._derived(
            "()", [each for each in (*args, *kwargs.values()) if isinstance(each, str | int)]
        )

    def _add_attributes(self, function: Any) -> None:
        """The real decorator may give an object, as in ``@cli.command()``. Add those that the file uses."""
        if isinstance(function, FunctionType):
            source = "".join(linecache.getlines(function.__code__.co_filename))
            for name in re.findall(rf"(?<![\w.]){re.escape(function.__name__)}\.([a-z]\w*)", source):
                vars(function).setdefault(name, Placeholder(f"{function.__name__}.{name}"))

    def __getattribute__(self, name: str) -> Any:
        if name[0] == "_" and name not in _SPECIAL_ATTRIBUTES:
            return (
                self._name.rpartition(".")[2] if name == "__name__" else object.__getattribute__(self, name)
            )
        if name in vars(self) or not _users_frame():
            return object.__getattribute__(self, name)
        return self._member(name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Give another placeholder, or stop the running task."""
        if self._name.endswith(_REPORTING):
            return None
        if runtime.running_task():
            stop_at(self._name)
        return self._result(args, kwargs)

    def __getitem__(self, key: Any) -> Any:
        if not _users_frame():
            return super().__getitem__(key)
        return self._derived(f"[{key!r}]" if type(key) in (str, int) else "[]")

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def __delitem__(self, key: object) -> None:
        pass

    def __add__(self, other: Any) -> Any:
        if isinstance(other, str):
            return Placeholder(self._name, str.__add__(self, other))
        return self._combined(other)

    def __radd__(self, other: Any) -> Any:
        if isinstance(other, str):
            return Placeholder(self._name, str.__add__(other, self))
        return self._combined(other)

    def __rmod__(self, other: Any) -> Any:
        return Placeholder(self._name, other % (self,)) if isinstance(other, str) else self

    def _combined(self, other: object = None) -> Any:
        """The result of arithmetic. A list or a dict that is added to keeps the items that are known."""
        if isinstance(other, list | dict | set | tuple):
            note_loop(self._name, 0)
            return other
        return self

    __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _combined
    __floordiv__ = __rfloordiv__ = __pow__ = __rpow__ = __or__ = __ror__ = __and__ = __rand__ = _combined
    __neg__ = __pos__ = __abs__ = __invert__ = __round__ = __ceil__ = __floor__ = _combined

    def __mod__(self, other: object) -> Any:
        return self

    # Questions about its value.

    def __bool__(self) -> bool:
        return note_branch(self._name, True) if _users_frame() else True

    def __eq__(self, other: object) -> bool:
        same = str.__eq__(self, other) is True
        return note_branch(self._name, False) if not same and _users_frame() else same

    def __ne__(self, other: object) -> bool:
        same = str.__eq__(self, other) is True
        return note_branch(self._name, True) if not same and _users_frame() else not same

    def __lt__(self, other: Any) -> bool:
        if isinstance(other, str) and not _users_frame():
            return str.__lt__(self, other)
        return note_branch(self._name, False)

    def __gt__(self, other: Any) -> bool:
        if isinstance(other, str) and not _users_frame():
            return str.__gt__(self, other)
        return note_branch(self._name, True)

    __le__ = __lt__
    __ge__ = __gt__

    def __hash__(self) -> int:
        frame = _users_frame()
        if frame and _instruction(frame)[0] in ("CONTAINS_OP", "PRECALL", "CALL"):  # as in TABLE.get(value)
            note_branch(self._name, False)
        return super().__hash__()

    def __contains__(self, item: Any) -> bool:
        return note_branch(self._name, False) if _users_frame() else super().__contains__(item)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, Placeholder)

    def __subclasscheck__(self, kind: type) -> bool:
        return False

    def __len__(self) -> int:
        return note_loop(self._name, 1) if _users_frame() else super().__len__()

    def __iter__(self) -> Iterator[Any]:
        if not (frame := _users_frame()):
            return super().__iter__()
        operation, count = _instruction(frame)
        if operation not in ("UNPACK_SEQUENCE", "UNPACK_EX"):  # which say how many items there are
            count = note_loop(
                self._name, 0 if self._name.endswith(".keys()") and operation != "GET_ITER" else 1
            )
        return iter([self._derived(f"[{index}]") for index in range(count)])

    def __index__(self) -> NoReturn:
        """No number is made up. At parse time the loader makes the call that wants one a placeholder too."""
        if runtime.running_task():
            stop_at(self._name)
        raise TypeError(f"{self!r} is not a number")

    __int__ = __float__ = __index__

    def __str__(self) -> str:
        if runtime.running_task() and _users_frame():
            stop_at(self._name)
        return str.__str__(self)

    def __format__(self, spec: str) -> str:
        if runtime.running_task() and _users_frame():
            stop_at(self._name)
        return str.__str__(self)

    # Other places in which it may stand.

    def __enter__(self) -> Any:
        return self()

    def __exit__(self, *exception: object) -> None:
        pass

    __aenter__ = __await__ = __aiter__ = __enter__
    __aexit__ = __exit__

    def __rshift__(self, other: Any) -> Any:
        return NotImplemented if hasattr(other, "set_upstream") else other

    __lshift__ = __rshift__

    def __rrshift__(self, other: Any) -> Self:
        return self

    __rlshift__ = __rrshift__

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return (type(self.__name__, (UnknownBase,), {"_unknown_base": self._name}),)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return type(self), (self._name, str.__str__(self))


def _set_fields(self: object, *args: object, **kwargs: object) -> None:
    """The constructor that a library for data classes would write."""
    fields = [name for kind in reversed(type(self).__mro__) for name in inspect.get_annotations(kind)]
    vars(self).update(zip(dict.fromkeys(fields), args, strict=False), **kwargs)


def _with_fields(kind: type) -> type:
    if kind.__init__ is object.__init__ and inspect.get_annotations(kind):  # type: ignore[misc]
        kind.__init__ = _set_fields  # type: ignore[misc]
    return kind


class UnknownBase:
    """What a class inherits from a placeholder. Its own code runs, and what it lacks is a placeholder."""

    _unknown_base = ""
    __init__ = _set_fields

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__()

    def __class_getitem__(cls, parameters: object) -> type:
        return cls

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not _users_frame():
            raise AttributeError(name)
        return Placeholder(f"{self._unknown_base}.{name}")


def result_of(function: str, given: object, name: str = "") -> Placeholder:
    """The placeholder for a call that was not made, or for the file `name`. Its text depends on `given`."""
    return Placeholder(name or function)._derived("[]" if name else "()", [str(given)])


def _origin(name: str) -> str:
    """A name up to its first call or index: the steps after that only lengthen a message."""
    return re.split(r"(?<=\(\))|(?<=.)\[", name, maxsplit=1)[0]


class HasColumns(type):
    """The metaclass of a database table's class. For a query, the user's code may name its columns."""

    def __getattribute__(cls, name: str) -> Any:
        frame = _users_frame() if name[0] != "_" else None
        if frame and _instruction(frame)[0] in ("LOAD_ATTR", "LOAD_METHOD"):  # and not a call of hasattr
            found = inspect.getattr_static(cls, name, None)
            if found is None or isinstance(found, property):
                return Placeholder(f"{cls.__name__.removeprefix('Runtime')}.{name}")
        return super().__getattribute__(name)


def name_of(text: str) -> str:
    """What a placeholder stands for, or the first one that went into some text."""
    if isinstance(text, Placeholder):
        return text._name
    return str(re.findall(rf"{MARK}(\w*)", text)[0])


def unknown_in(value: object, depth: int = 2) -> str | None:
    """The name of a placeholder that is `value`, went into its text, or is among its items; else None."""
    if isinstance(value, str):
        return name_of(value) if str.__contains__(value, MARK) else None
    if depth and isinstance(value, list | tuple | set | dict):
        items = value.values() if isinstance(value, dict) else value
        return next(filter(None, (unknown_in(item, depth - 1) for item in items)), None)
    return None


def unknown_behind(error: BaseException) -> str | None:
    """The placeholder that an error's text shows to be its cause, if any."""
    text = str(error)
    return unknown_in(text) or ("?" if f"{Placeholder.__name__}'" in text else None)


def carried(name: str) -> Placeholder:
    """A placeholder for something that does not change the waiting. A running task is stopped at once."""
    if runtime.running_task():
        stop_at(name)
    return Placeholder(name)


def may_be_unknown() -> bool:
    """Whether a setting of the deployment that was not given, such as a Variable, becomes a placeholder.

    It does not in a task if `assume` is off, in code that is prepared for Airflow's error, or in a cell.
    """
    installation = runtime.installation()
    return bool(installation and installation.assume and not expects_error())


def unset(name: str, message: Message) -> Placeholder:
    """The placeholder for such a setting. A file that reads it as it is parsed gets `message` as a note."""
    if not runtime.running_task():
        notes.note("assumed", "unset", message)
    return Placeholder(name)


def expects_error() -> bool:
    """Whether the user's present line is inside a ``try`` that goes on after an error."""
    location = notes.here()
    return bool(location and is_guarded(location, _LOOKUP_ERRORS))
