"""Proxies that give PySide6 objects the behavior of PythonQt.

A property hides its getter, unknown attributes cannot be set, calls take no keywords, enums are ints, and slots get
as many arguments as they have parameters. Where PythonQt fails silently, as on a wrong signature, the proxy raises.
"""

import enum
import inspect

import shiboken6
from PySide6 import QtCore

from . import api


class Constant(int):
    """An enum value."""

    def __new__(cls, member):
        self = super().__new__(cls, member.value)
        self._member = member
        return self


def wrap(value):
    if isinstance(value, enum.Enum):
        return Constant(value)
    if isinstance(value, list):
        return tuple(map(wrap, value))
    return Instance(value) if isinstance(value, shiboken6.Shiboken.Object) else value


def unwrap(value):
    if isinstance(value, Constant):
        return value._member
    return value._target if isinstance(value, Instance) else value


def _wrap_method(function):
    return lambda *arguments: wrap(function(*map(unwrap, arguments)))


def _require_member(class_name, name):
    if not api.has_member(class_name, name):
        raise AttributeError(f"{class_name} has no attribute named {name!r} in Slicer")


def _wrap_slot(function):
    parameters = inspect.signature(function).parameters.values()
    count = None if any(p.kind is p.VAR_POSITIONAL for p in parameters) else len(parameters)

    def call(*arguments):
        function(*map(wrap, arguments[:count]))

    return call


class Class:
    def __init__(self, target):
        self._target = target

    def __call__(self, *arguments):
        return _wrap_method(self._target)(*arguments)

    def __getattr__(self, name):
        _require_member(self._target.__name__, name)
        member = getattr(self._target, name)
        return wrap(member) if isinstance(member, enum.Enum) else _wrap_method(member)


class Instance:
    def __init__(self, target):
        vars(self).update(_target=target, _class=type(target).__name__)

    def __bool__(self):
        return shiboken6.isValid(self._target)

    def __eq__(self, other):
        return self._target is unwrap(other)

    def __hash__(self):
        return id(self._target)

    def __getattr__(self, name):
        _require_member(self._class, name)
        if name == "name":
            name = "objectName"
        if self._has_property(name):
            return wrap(self._target.property(name))
        member = getattr(self._target, name.removesuffix("_"))
        if isinstance(member, QtCore.SignalInstance):
            raise AttributeError(f'connect with the whole signature, as in connect("{name}(...)", slot)')
        return _wrap_method(member) if callable(member) else wrap(member)

    def __setattr__(self, name, value):
        _require_member(self._class, name)
        if not self._has_property(name) or api.is_readonly(self._class, name):
            raise AttributeError(f"{self._class}.{name} is not a writable property")
        if not self._target.setProperty(name, unwrap(value)):
            raise AttributeError(f"{self._class}.{name} does not take {value!r}")

    def connect(self, signature, function):
        if not api.has_signature(self._class, signature):
            raise AttributeError(f"{self._class} has no signal {signature} in Slicer")
        name, _, types = signature.removesuffix(")").partition("(")
        slot, count = _wrap_slot(function), len(types.split(",")) if types else 0
        getattr(self._target, name).connect(lambda *arguments: slot(*arguments[:count]))
        return True

    def _has_property(self, name):
        return isinstance(self._target, QtCore.QObject) and self._target.metaObject().indexOfProperty(name) >= 0
