"""Typer reads a command's options from its signature, so a decorator that adds options has to rewrite that."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable
from inspect import Parameter
from typing import Any


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    """Some annotations name what is imported only for the type checker."""
    return list(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values())


def keyword(name: str, annotation: Any, default: Any = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def with_parameters(function: Any, parameters: Iterable[Parameter]) -> Callable[..., Any]:
    keywords = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
    function.__signature__ = inspect.Signature(keywords)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return function
