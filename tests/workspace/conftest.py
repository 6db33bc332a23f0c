from support.origins import origin  # noqa: F401
