"""Connects a model: an endpoint is tested before it is saved, and its key goes to the keyring."""

from dragoman import endpoints
from dragoman.agent.llm.client import ModelClient
from dragoman.endpoints import PRESETS, Endpoint
from dragoman.errors import DragomanError, InputError
from dragoman.settings import environment_overrides, load_settings, save_settings
from dragoman.setup.steps import Step
from dragoman.task import Task
from dragoman.text import did_you_mean

_MOST_MODELS_NAMED = 20


def address_of(preset: str, api_base: str) -> str:
    """What was typed, or else the preset's, or else the one in force."""
    key = "".join(filter(str.isalnum, preset.lower()))
    if preset and key not in PRESETS:
        raise InputError(f"There is no preset {preset}.{did_you_mean(key, PRESETS)} Use: {', '.join(PRESETS)}.")
    address = api_base or (PRESETS[key].base_url if preset else load_settings().api_base)
    if not address:
        raise InputError("No endpoint is named. Give --api-base URL, or a --preset such as ollama.")
    return address


def models_at(address: str, key: str, task: Task) -> list[str]:
    endpoint = endpoints.endpoint_for(address, key=key)
    task.progress(f"Asking {endpoint.host} for its models")
    return ModelClient(endpoint).list_models(task)


def only_model(address: str, key: str, task: Task) -> str:
    models = models_at(address, key, task)
    if len(models) != 1:
        more = ", and more (see --list-models)" if len(models) > _MOST_MODELS_NAMED else ""
        listed = f"It serves {', '.join(models[:_MOST_MODELS_NAMED])}{more}." if models else "It lists none: load one."
        raise InputError(f"Choose a model with --model. {listed}")
    return models[0]


def check(endpoint: Endpoint, task: Task) -> str:
    task.progress(f"Testing {endpoint.label}")
    return ModelClient(endpoint).test_connection(task)


def connect(address: str, model: str, key: str, task: Task, *, test: bool, dry_run: bool) -> list[Step]:
    endpoint = endpoints.endpoint_for(address, model, key)
    if dry_run:
        return [Step("Model", "planned", endpoint.label)]
    steps = [Step("Model", "done", check(endpoint, task) if test else f"{endpoint.label}, not tested")]
    save_settings(api_base=endpoint.base_url, model_name=endpoint.model)
    if key:
        try:
            endpoints.store_key(address, key)
            steps.append(Step("Key", "done", f"in the keyring, for {endpoint.host} only"))
        except DragomanError as error:
            steps.append(Step("Key", "failed", str(error)))
    in_force = endpoints.current_endpoint()
    if in_force and (in_force.base_url, in_force.model) != (endpoint.base_url, endpoint.model):
        names = [name for field, name in environment_overrides().items() if field in ("api_base", "model_name")]
        steps.append(
            Step("Environment", "skipped", f"{' and '.join(names)} still choose {in_force.label}. Unset that.")
        )
    return steps
