from support.isolated_settings import isolated_settings  # noqa: F401
