"""Validated input from models, scripts and the command line."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from dragoman.errors import InputError
from dragoman.text import did_you_mean, one_line


def _number_as_address(value: Any) -> Any:
    return hex(value) if isinstance(value, int) and not isinstance(value, bool) else value


def _any_base(value: Any) -> Any:
    return int(value, 16) if isinstance(value, str) and value.strip().lower().startswith("0x") else value


def _as_list(value: Any) -> Any:
    """Small models send a list as JSON text, or one item on its own."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        value = json.loads(value)
    return value if isinstance(value, list) else [value]


Target = Annotated[str, BeforeValidator(_number_as_address)]
Number = Annotated[int, BeforeValidator(_any_base)]
OneOrMany = BeforeValidator(_as_list)


def spellings(others: dict[str, str] | None = None) -> BeforeValidator:
    """Accept a choice in any letter case, or by one of its other names."""

    def usual(value: Any) -> Any:
        return (others or {}).get(value.strip().lower(), value.strip().lower()) if isinstance(value, str) else value

    return BeforeValidator(usual)


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, values: Any) -> Any:
        """Models fill the arguments that they do not need with null."""
        return (
            {key: value for key, value in values.items() if value is not None} if isinstance(values, dict) else values
        )


def validated[InputT: Input](model: type[InputT], values: Any, advice: str = "") -> InputT:
    if not isinstance(values, dict):
        raise InputError(f"The arguments must be a JSON object, with the keys {', '.join(model.model_fields)}.")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [_explain(model, problem) for problem in error.errors()[:5]]
        raise InputError(" ".join([*problems, advice]).strip()) from None


def _explain(model: type[Input], problem: Any) -> str:
    name = one_line(".".join(map(str, problem["loc"])), 60)
    if problem["type"] == "extra_forbidden":
        hint = did_you_mean(name, model.model_fields) or f" Use: {', '.join(model.model_fields) or 'none'}."
        return f"There is no argument `{name}`.{hint}"
    if problem["type"] == "missing":
        return f"`{name}` is required."
    message = problem["msg"].removeprefix("Value error, ")
    return f"`{name}`: {message}." if name else f"{message[0].upper()}{message[1:]}."


def parse_json(text: str) -> Any:
    try:
        return json.loads(text.strip().removeprefix("\ufeff") or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f'The arguments are not valid JSON: {error}. Write them like {{"target": "main"}}.') from None
