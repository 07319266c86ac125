from support.clean_output import assert_clean_output  # noqa: F401
