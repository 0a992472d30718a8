import os
from concurrent.futures import ThreadPoolExecutor

import keyring.backends.fail
import pytest
from dragoman.api_url import normal_url
from dragoman.endpoints import current_endpoint, endpoint_for, key_advice, store_key
from dragoman.errors import DragomanError, InputError
from dragoman.settings import Settings, environment_overrides, load_settings, save_settings, settings_file, use_env_file
from hypothesis import given, settings
from hypothesis import strategies as st
from support.isolated_settings import isolated_settings  # noqa: F401

A, B, OPENAI = "https://a.example/v1", "https://b.example/v1", "https://api.openai.com/v1"


def test_the_prefix_wins_then_the_plain_name_then_the_file():
    save_settings(model_name="saved", llm_timeout=5, max_tool_turns=3)
    os.environ.update(MODEL_NAME="plain", DRAGOMAN_MODEL_NAME="prefixed", LLM_TIMEOUT="7", MAX_TOOL_TURNS="9")
    os.environ["DRAGOMAN_LLM_TIMEOUT"] = ""
    loaded = load_settings()
    assert (loaded.model_name, loaded.llm_timeout, loaded.max_tool_turns) == ("prefixed", 7, 3)
    assert environment_overrides() == {"model_name": "DRAGOMAN_MODEL_NAME", "llm_timeout": "LLM_TIMEOUT"}
    assert Settings().model_name == ""


@pytest.mark.parametrize(
    ("field", "typed", "value"),
    [
        ("llm_stream", " OFF ", "false"),
        ("llm_stream", "True", "true"),
        ("llm_timeout", "2 min", 120),
        ("analysis_seconds", "1h", 3600),
        ("context_tokens", "32K", 32768),
        ("context_tokens", "8,192", 8192),
    ],
)
def test_values_as_people_type_them(field, typed, value):
    os.environ[f"DRAGOMAN_{field.upper()}"] = typed
    assert getattr(load_settings(), field) == value


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("LLM_TIMEOUT", "soon"),
        ("LLM_TIMEOUT", "nan"),
        ("LLM_STREAM", "maybe"),
        ("DRAGOMAN_MAX_TOOL_TURNS", "0"),
        ("API_BASE", "https://me:hunter2@a.example"),
        ("API_BASE", "https://a.example?key=hunter2"),
        ("API_BASE", "ftp://a.example"),
        ("DRAGOMAN_EXTRA_HEADERS", '{"X": hunter2'),
    ],
)
def test_a_bad_variable_is_named_and_not_echoed(variable, value):
    os.environ[variable] = value
    with pytest.raises(InputError, match=variable) as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("line", ["llm_timeout = -1", "modelname = 'x'", "model_name = x", "api_key = 'hunter2'"])
def test_a_bad_line_is_named(line):
    settings_file().write_text(f"# mine\n\n{line}\n")
    with pytest.raises(InputError, match=r"settings\.toml.*line 3") as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(tmp_path, encoding):
    settings_file().write_bytes("LLM-Stream = false\r\n".encode(encoding))
    (tmp_path / "e").write_bytes(f'API_BASE={A}\r\n\r\nexport MODEL_NAME="é" # mine\r\nAPI_KEY=k\r\n'.encode(encoding))
    use_env_file(tmp_path / "e")
    endpoint = current_endpoint()
    assert (endpoint.label, endpoint.key, endpoint.options.llm_stream) == ("é at a.example", "k", "false")


def test_the_working_directory_is_not_read(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text(f"API_BASE={A}\nMODEL_NAME=m\n")
    monkeypatch.chdir(tmp_path)
    assert current_endpoint() is None
    with pytest.raises(InputError, match="missing"):
        use_env_file("missing")


def test_saving_keeps_the_rest_and_leaves_out_the_environment():
    settings_file().write_text("# mine\nindex_cores = 2\nllm_timeout = -1\n")
    os.environ["MODEL_NAME"] = "from-env"
    save_settings(model_name="from-env", llm_timeout=9)
    assert settings_file().read_text() == "# mine\nindex_cores = 2\nllm_timeout = 9.0\n"
    assert save_settings(index_cores=None).index_cores == 0


@pytest.mark.parametrize("change", [{"api_key": "k"}, {"extra_headers": {"X-Api-Key": "k"}}, {"llm_api": "soap"}])
def test_a_refused_save_changes_nothing(change):
    save_settings(index_cores=2)
    with pytest.raises(InputError):
        save_settings(model_name="m", **change)
    assert settings_file().read_text() == "index_cores = 2\n"


def test_saves_at_the_same_time_all_land():
    changes = {"index_cores": 1, "max_tool_turns": 2, "context_tokens": 4096, "model_name": "m"}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda field: save_settings(**{field: changes[field]}), changes))
    assert load_settings().model_dump(exclude_defaults=True) == changes


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.text())
def test_any_text_survives_a_save(text):
    assert save_settings(model_name=text).model_name == Settings(model_name=text).model_name


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("localhost:11434", "http://localhost:11434/v1"),
        (" HTTP://LocalHost:1234/v1/ ", "http://localhost:1234/v1"),
        ("0.0.0.0:8080/v1/chat/completions", "http://127.0.0.1:8080/v1"),
        ("[::1]:11434/api/chat", "http://[::1]:11434/v1"),
        ("192.168.1.5:8000", "http://192.168.1.5:8000/v1"),
        ("api.openai.com:443", OPENAI),
        ("openrouter.ai", "https://openrouter.ai/api/v1"),
        ("https://a.example/chat/completions", "https://a.example"),
        ("a.example/d/chat/completions?api-version=1", "https://a.example/d?api-version=1"),
    ],
)
def test_addresses_as_people_type_them(typed, url):
    assert normal_url(typed) == url


def test_only_loopback_is_local():
    hosts = ["localhost", "127.0.0.2", "[::1]", "192.168.1.5", "localhost.example", "127.0.0.1.example"]
    assert [endpoint_for(host).is_local for host in hosts] == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    ("variables", "key"),
    [
        ({"API_BASE": B, "API_KEY": "Bearer k"}, "k"),
        ({"API_BASE": B, "API_KEY": "k", "DRAGOMAN_API_KEY": "d"}, "d"),
        ({"DRAGOMAN_API_BASE": B, "API_KEY": "k"}, "k"),
        ({"DRAGOMAN_API_BASE": B, "API_BASE": A, "API_KEY": "k"}, ""),
        ({"DRAGOMAN_API_BASE": B, "API_BASE": "b.example", "API_KEY": "k"}, "k"),
        ({"API_KEY": "k", "DRAGOMAN_API_KEY": "d"}, "stored"),
        ({"API_BASE": B, "OPENAI_API_KEY": "o"}, ""),
        ({"API_BASE": OPENAI, "OPENAI_API_KEY": "o"}, "o"),
        ({"API_BASE": OPENAI, "OPENAI_API_KEY": "o", "OPENAI_BASE_URL": B}, ""),
        ({"API_BASE": "http://api.openai.com/v1", "OPENAI_API_KEY": "o"}, ""),
        ({"API_BASE": "https://api.openai.com.example/v1", "OPENAI_API_KEY": "o"}, ""),
    ],
)
def test_a_key_goes_only_to_its_endpoint(variables, key):
    save_settings(api_base=A, model_name="m")
    store_key("a.example", "stored")
    os.environ.update(variables)
    assert current_endpoint().key == key


def test_a_stray_key_chooses_nothing_and_a_withheld_one_is_explained():
    os.environ.update(OPENAI_API_KEY="o", API_KEY="k", OPENAI_BASE_URL=A, MODEL_NAME="m")
    assert current_endpoint() is None
    assert f"API_BASE={B}" in key_advice(endpoint_for(B))


def test_an_env_file_cannot_redirect_the_environments_key(tmp_path):
    os.environ["API_KEY"] = "k"
    (tmp_path / "e").write_text(f"API_BASE={B}\nMODEL_NAME=m\n")
    use_env_file(tmp_path / "e")
    assert current_endpoint().key == ""


def test_headers_stay_with_their_endpoint_and_out_of_sight():
    saved = save_settings(api_base=A, model_name="m", extra_headers="X-Team: hunter2")
    endpoint = endpoint_for(A, key="hunter2")
    assert endpoint.options.extra_headers["X-Team"].get_secret_value() == "hunter2"
    assert "hunter2" not in f"{endpoint} {saved} {saved.model_dump_json()}"
    assert not endpoint_for(B).options.extra_headers
    os.environ["API_BASE"] = B
    assert not load_settings().extra_headers
    del os.environ["API_BASE"]
    assert not save_settings(api_base=B).extra_headers


def test_a_key_can_be_removed():
    store_key(A, "k")
    store_key(A, "")
    assert endpoint_for(A).key == ""


def test_without_a_keyring_the_environment_is_suggested():
    keyring.set_keyring(keyring.backends.fail.Keyring())
    assert endpoint_for(A).key == ""
    with pytest.raises(DragomanError, match="DRAGOMAN_API_KEY"):
        store_key(A, "k")
